# The words of transformers, safetensors and PyTorch, which servers pass on. An adapter links to this
# file, and names it after its own table.

# archreg_worker.launch_program words these.
- match: 'ProgramError: (.+) dies of \S*PackageNotFoundError: (?:No package metadata was found for )?(\S+)'
  cause: missing_module
  culprit: $1
  summary: The launch's program $1 dies at once, because it finds no metadata of the package $2.
  remedy: Install the engine again, as a distribution named $2. If its own has another name, put a folder $2-VERSION.dist-info on PYTHONPATH, with a METADATA file that gives Name and Version.
- match: 'ProgramError: (.+?) ((?:dies of|exits with) .{0,400})'
  cause: python_error
  culprit: $1
  summary: The launch's program $1 $2
  remedy: Install the engine again, which writes that program anew.

- match: 'contains custom code which must be executed|consider setting `trust_remote_code=True`|requires you to execute the \w+ file'
  cause: remote_code
  summary: The model brings its own code (auto_map), which needs trust_remote_code and was not run.
- match: 'does not appear to have a file named (\S+\.py)'
  cause: incomplete_model
  culprit: $1
- match: 'Unknown RoPE scaling type (\S+)'
  cause: unsupported_feature
  culprit: $1
- match: "Unsupported activation:? '?([\\w-]+)|Activation function '([^']+)' is not supported|function (\\S+) not found in ACT2FN|Unknown MoE activation: '?([\\w-]+)"
  cause: unsupported_feature
  culprit: $1$2$3$4
- match: 'Tokenizer class (\S+) does not exist'
  cause: unsupported_feature
  culprit: $1

# The files.
- match: 'Error while deserializing header: .*(?:incomplete metadata|[Ii]ncompleteBuffer|too small|TooSmall|invalid header length|InvalidHeaderLength)'
  cause: incomplete_model
- match: 'Error while deserializing header: (?:header too large|HeaderTooLarge)'
  stage: launch
  cause: incomplete_model
  summary: A .safetensors file has no header. That is how a Git LFS pointer or a saved web page fails.
  remedy: Run 'git lfs pull', or download the weights again. 'archreg check MODEL' names the file.
- match: 'Error while deserializing header'
  cause: invalid_model
- match: 'WeightsUnpickler error: Unsupported global: GLOBAL (\S+)|Trying to load unsupported GLOBAL (\S+)'
  cause: invalid_model
  culprit: $1$2
  summary: A pickled checkpoint names $1$2, which PyTorch's restricted loader does not allow. Reading it in another way would run that code.
  remedy: If you trust its source, save only its tensors, as safetensors.
- match: '^(?:OSError: \[Errno 22\]|RuntimeError: PytorchStreamReader failed (?:reading|locating)|EOFError)'
  stage: weights
  cause: incomplete_model
- match: 'Weights only load failed[\s\S]*?(Unsupported operand \d+|Can only .*|``\S+`` .*must be imported .*)|^RuntimeError: (Invalid magic number|Cannot use ``weights_only=True`` with [^.]*)'
  stage: weights
  cause: invalid_model
  summary: "PyTorch's restricted loader cannot read a checkpoint: $1$2."
  remedy: Save the tensors as safetensors, or with torch.save and its default settings.
- match: "Can't load (?:image processor|video processor|feature extractor|processor) for"
  cause: incomplete_model
  culprit: preprocessor_config.json
  summary: The model is multimodal, and the folder lacks the files of its processor, such as preprocessor_config.json.
- match: "the config file at '(?:[^']*/)?([^']+)' is not a valid JSON"
  cause: invalid_config
  culprit: $1

# The config.
- match: 'Unrecognized model in (\S+?)\.? Should have a `model_type` key'
  stage: launch
  cause: unknown
  culprit: $1
  summary: "$1 has no config.json with a model_type. The output does not show which is absent, or whether it is an adapter."
- match: 'Should have a `model_type` key'
  cause: invalid_config
  culprit: model_type
- match: "Validation error for field '(\\w+)'"
  cause: invalid_config
  culprit: $1
# An engine says these of its own settings too, so in a rehearsal they hold only if the control passes.
- match: &bad_key "validation errors? for \\w+\\n(\\w+)\\n|Config' object has no attribute '(\\w+)'"
  stage: launch
  cause: invalid_config
  culprit: $1$2
- {match: *bad_key, stage: config, cause: invalid_config, culprit: $1$2}
- {match: *bad_key, stage: tokenizer, cause: invalid_config, culprit: $1$2}
- {match: *bad_key, stage: build, cause: invalid_config, culprit: $1$2}
- {match: *bad_key, stage: weights, cause: invalid_config, culprit: $1$2}

- match: "^KeyError: '([\\w.]+\\.(?:\\w*weight\\w*|bias|\\w*scales?\\w*|qzeros|g_idx))'"
  within: ' in \w*(?:load|weight|checkpoint)\w*$'
  cause: weights_mismatch
  culprit: $1
  summary: The checkpoint and the model do not agree on the tensor $1.
- match: '^(?:ImportError|ValueError|RuntimeError|Exception|AssertionError): (?!.*(?:does not recognize|--upgrade|version))[^\n]*(?:[Pp]lease install|pip install|is not installed|is required to)'
  within: ' in '
  cause: missing_module

- match: "^AttributeError: (?:type object )?'?\\w+(?:Processor|Tokenizer|Extractor)(?:Fast)?'? (?:object )?has no attribute.*"
  stage: launch
  cause: version_conflict
  culprit: transformers
  summary: 'The installed transformers does not fit the code that uses it: $&'
  remedy: "Install the transformers that the engine, or the model's own code, was written for. 'pip check' lists the conflicts."

# In a launch, only the frames show what was being read.
- match: "^(?:[\\w.]+\\.)?(?:Exception|JSONDecodeError|UnicodeDecodeError): |^OSError: Can't load tokenizer|Couldn't instantiate the backend tokenizer"
  within: '/tokenization_\w+\.py in '
  cause: invalid_tokenizer

# An error of these kinds is the fault of what the stage reads, unless it is about a module or a digest.
- match: '^NotImplementedError: |(?:is|are) (?:only supported|supported only|not supported) (?:on|for|by) (?:CPU|CUDA|GPU|this)'
  stage: config
  cause: unsupported_feature
- match: '^NotImplementedError: |(?:is|are) (?:only supported|supported only|not supported) (?:on|for|by) (?:CPU|CUDA|GPU|this)'
  stage: build
  cause: unsupported_feature
- match: '^NotImplementedError: '
  stage: weights
  cause: unsupported_feature
- match: &bad_value "^(?:[\\w.]*(?:Value|Validation|Key|Index|Assertion|ZeroDivision|JSONDecode)Error\\b(?!.*(?:digital envelope|hash type|binary incompatibility|already used by))|(?:Type|Attribute)Error: .*(?:'(?:NoneType|str|int|float|list|dict)'|, not (?:NoneType|str|float)))"
  stage: config
  cause: invalid_config
- match: *bad_value
  stage: build
  cause: invalid_config
- match: *bad_value
  stage: tokenizer
  cause: invalid_tokenizer
- match: "^Exception: |^OSError: Can't load tokenizer|^\\w*Error: .*(?:ModelProto|Error parsing)"
  stage: tokenizer
  cause: invalid_tokenizer
- match: '^RuntimeError: .*negative dimension'
  stage: build
  cause: invalid_config
- match: '^(?:AssertionError|KeyError|IndexError|RuntimeError: .*(?:shape|size|dimension))'
  stage: weights
  cause: weights_mismatch
