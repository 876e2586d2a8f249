- match: 'unrecognized arguments: (\S+)'
  cause: invalid_argument
  culprit: $1
- match: 'no activation (\w+)'
  cause: unsupported_feature
  culprit: $1
- match: 'cannot read the header'
  cause: invalid_model
- match: '^(ValueError|json\.decoder\.JSONDecodeError)'
  stage: config
  cause: invalid_config
