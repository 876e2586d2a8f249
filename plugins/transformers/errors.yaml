# What transformers' errors mean. The first row that matches decides.

# These come before the rows for packages, because their texts also advise `pip install`.
- match: 'has model type `([^`]+)` but Transformers does not recognize'
  cause: unsupported_feature
  culprit: $1
  summary: This version of transformers does not know the model type $1.
  remedy: Update transformers, or correct model_type in config.json.
- match: 'custom code (?:contained in \S+ )?which must be executed'
  cause: remote_code
- match: 'does not appear to have a file named (\S+\.py)'
  cause: incomplete_model
  culprit: $1
  summary: The model's auto_map names $1, which its folder lacks.

# The arguments of `transformers serve`.
- match: 'No such option:? ''?(-[\w-]+)'
  cause: invalid_argument
  culprit: $1
- match: '(?:Invalid value for|Option) ''(-[\w-]+)'''
  cause: invalid_argument
  culprit: $1
- match: 'Unsupported dtype: ''([^'']*)''\. Must be'
  cause: invalid_argument
  culprit: --dtype $1
- match: 'Unsupported quantization method: ''([^'']*)''\. Must be'
  cause: invalid_argument
  culprit: --quantization $1
- match: 'Unsupported attention implementation: ''([^'']*)''\. Must be'
  cause: invalid_argument
  culprit: --attn-implementation $1
- match: '^ValueError: transformers serve: '
  stage: config
  cause: invalid_argument

# Optional packages.
- match: '^(?:ImportError|ValueError|RuntimeError): [^\n]*?pip install (?:-U |--upgrade )?[''"]?([A-Za-z][\w\[\],-]*)'
  cause: missing_module
  culprit: $1
- match: 'requires (?:the )?`?([\w-]+)`? (?:\S+ )?(?:library|package)'
  cause: missing_module
  culprit: $1
- match: 'the package for (FlashAttention\d?) doesn''t seem to be installed'
  cause: missing_module
  culprit: $1
  remedy: Install flash-attn, or choose another attn_implementation, such as sdpa.

# Features that this version lacks.
- match: 'transformers has no \S+ named ''([^'']*)'''
  cause: unsupported_feature
  culprit: $1
- match: 'function (\S+) not found in ACT2FN'
  cause: unsupported_feature
  culprit: $1
  summary: This version of transformers has no activation named $1.
- match: 'Unrecognized configuration class <class ''[\w.]*?(\w+)''> for this kind of AutoModel'
  cause: unsupported_feature
  culprit: $1
  summary: No Auto class of transformers builds a model from a $1.

# The config, and the one for generation, which is read after the weights.
- match: 'Unrecognized model in (\S+?)\.? Should have a `model_type` key'
  stage: launch
  cause: unknown
  culprit: $1
  summary: "$1 has no config.json with a model_type. The output does not show which is absent, or whether it is an adapter."
- match: 'Should have a `model_type` key'
  cause: invalid_config
  culprit: model_type
- match: 'config file at ''[^'']*?/(config\.json)'' is not a valid JSON'
  cause: invalid_config
  culprit: $1
- match: 'Validation error for field ''(\w+)'''
  cause: invalid_config
  culprit: $1
- match: 'GenerationConfig is invalid|^ValueError: (?:Invalid )?`(?:early_stopping|max_new_tokens|num_return_sequences|cache_implementation)`|Greedy methods .* do not support'
  cause: invalid_config
  culprit: generation_config.json

# The weights and their files.
- match: 'You set `ignore_mismatched_sizes` to `False`, thus'
  stage: launch
  cause: weights_mismatch
  summary: Some tensors do not have the shapes that the config asks for. The load report above the traceback lists them.
- match: 'You set `ignore_mismatched_sizes` to `False`|size mismatch for |issues during automatic conversion of the weights'
  cause: weights_mismatch
- match: 'Error no file named (model\.safetensors|pytorch_model\.bin)'
  cause: incomplete_model
  culprit: $1
  summary: transformers finds no weights under a name that it knows, such as $1 or an index of shards.
- match: '^FileNotFoundError: .*?([^/\s''"]+\.(?:safetensors|bin))'
  cause: incomplete_model
  culprit: $1
  summary: The index lists $1, which the folder lacks.
- match: 'Error while deserializing header: (?:incomplete metadata|MetadataIncompleteBuffer|header too small|invalid header length)'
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
- match: 'JSONDecodeError|^KeyError: ''(?:weight_map|metadata)'''
  stage: weights
  cause: invalid_model
  culprit: model.safetensors.index.json

- match: "from 'transformers' \\((\\S+/transformers\\.py)\\)"
  stage: launch
  cause: shadowed_module
  culprit: $1
  summary: $1 is imported in the place of transformers.
  remedy: Rename $1.

# In a launch, only the frames show what was being read.
- match: 'JSONDecodeError: '
  within: ' in get_checkpoint_shard_files$'
  cause: invalid_model
  culprit: model.safetensors.index.json
- match: "^KeyError: '([\\w-]+)'"
  within: '/transformers/activations\.py in '
  cause: unsupported_feature
  culprit: $1
  summary: This version of transformers has no activation named $1.
- match: '^(?:[\w.]+\.)?(?:Value|Key|Type|Runtime)Error: '
  within: '/transformers/(?:convert_slow_tokenizer|tokenization_utils_\w+)\.py in (?:__init__|_from_pretrained|convert\w*|extract\w*)$'
  cause: invalid_tokenizer
- match: '^(?:[\w.]+\.)?(?:(?:Value|Key|Type|ZeroDivision)Error|StrictDataclass\w+Error): '
  within: '/transformers/modeling_rope_utils\.py in _?validate|/transformers/\S*configuration_\w+\.py in (?:validate\w*|__post_init__)$'
  cause: invalid_config
- match: "^(?:[\\w.]+\\.)?(?:Exception|JSONDecodeError|UnicodeDecodeError): |^OSError: Can't load tokenizer|Couldn't instantiate the backend tokenizer"
  within: '/tokenization_\w+\.py in '
  cause: invalid_tokenizer

# What is left says the most by where it happened. A failed import is left to the general rules.
- match: '^(?:[\w.]+\.)?(?:Exception|(?:Value|Type|Key|Index|Attribute|Assertion|Runtime|OS|JSONDecode|UnicodeDecode)Error)\b'
  stage: tokenizer
  cause: invalid_tokenizer
- match: '^(?:[\w.]+\.)?(?:Value|Type|Key|Index|Assertion|ZeroDivision|JSONDecode|UnicodeDecode|StrictDataclass\w+)Error\b|^AttributeError: (?!module )'
  stage: config
  cause: invalid_config
- match: '^(?:Value|Type|Key|Index|Assertion|ZeroDivision)Error\b|^AttributeError: ''(?:NoneType|str|int|list|dict|\w+Config)''|negative dimension'
  stage: build
  cause: invalid_config
