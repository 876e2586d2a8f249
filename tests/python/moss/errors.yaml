- match: 'unrecognized arguments: (\S+)'
  cause: invalid_argument
  culprit: $1
- match: "argument (--[\\w-]+): invalid choice"
  cause: invalid_argument
  culprit: $1
- match: '(MOSS_\w+) is no number'
  cause: environment
  culprit: $1
- match: 'the kernels are too fast'
  cause: unsupported_feature
  try: MOSS_PACE=1
- match: 'cannot be split'
  cause: invalid_argument
  culprit: --ranks
- match: 'no room for the cache'
  cause: too_large
- match: 'the weights are cut'
  cause: incomplete_model
