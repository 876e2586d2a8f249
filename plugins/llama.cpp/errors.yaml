# What llama.cpp says when it refuses, and the cause behind it. The first row that matches decides.

# The chat template. The server's later lines say less than the first.
- match: 'the chat template in (.*) does not finish: (.*)'
  cause: invalid_template
  culprit: $1
  summary: 'llama-server never becomes ready, because the chat template in $1 does not finish: $2.'
  remedy: &other_template Correct the chat template, or give another with --chat-template-file.
- match: '(?:chat template parsing error|failed to apply template): .*\n(?:-+\n)?While executing \w+ at line (\d+).*\n(?:.*\n){0,3}?Error: (?:Jinja Exception: )?(.*)'
  cause: invalid_template
  summary: 'The chat template fails as llama-server tries it, at its line $1: $2'
  remedy: *other_template
- match: 'common_chat_templates_init: error: (.*)'
  cause: invalid_template
  summary: 'llama-server cannot parse the chat template: $1'
  remedy: *other_template
- match: '(?:chat template parsing error|failed to apply template): (.*)'
  cause: invalid_template
  summary: 'llama-server cannot use the chat template: $1'
  remedy: *other_template

# What the server opens for serving.
- match: 'OpenSSL cannot use \S+ ''(.*)'': .*(?:No such file|Permission denied|Is a directory).*'
  cause: missing_file
  culprit: $1
  summary: $1 is absent or cannot be read.
- match: 'OpenSSL cannot use (\S+) ''(.*)'': (.*)'
  cause: invalid_argument
  culprit: $1
  summary: llama-server cannot use $2 for $1 ($3).
  remedy: Give it a certificate and the key that belongs to it, both as PEM, with no passphrase.
- match: 'Server is built without SSL support'
  cause: invalid_argument
  culprit: --ssl-cert-file
  summary: This llama-server was built without TLS.
  remedy: Use a build with OpenSSL, or leave out --ssl-cert-file and --ssl-key-file.
- match: 'static assets path not found: (.*)(?![\s\S]*\n.*\S)'
  cause: missing_file
  culprit: $1
  summary: $1, which --path names, is no folder.
- match: 'tools setup failed: .*'
  cause: invalid_argument
  culprit: --tools

# Arguments.
- match: 'error: invalid argument: (-\S+ \S.*)'
  cause: invalid_argument
  culprit: $1
  summary: llama-server got '$1' as one argument.
  remedy: Pass the flag and its value as separate words, with no quotes around both.
- match: 'error: invalid argument: (\S+)'
  cause: invalid_argument
  culprit: $1
  summary: llama-server does not know the argument $1.
  remedy: Look for the right name of $1 in llama-server --help.
- match: 'error while handling argument "(-fa|--flash[-_]attn|--log[-_]colors)": (?:expected value|error: unknown value .* ''-).*'
  cause: invalid_argument
  culprit: $1
  summary: $1 was a switch in older builds of llama-server, and takes a value in this one.
  remedy: Give $1 one of the values that llama-server --help lists.
- match: 'error while handling argument "[^"]+": error: failed to open file ''(.*)'''
  stage: launch
  cause: missing_file
  culprit: $1
  summary: $1 is absent or cannot be read.
- match: 'error while handling environment variable "([^"]+)": .*'
  stage: launch
  cause: environment
  culprit: $1
  remedy: Correct $1, or unset it.
- match: 'error while handling (?:argument|environment variable) "([^"]+)": .*'
  cause: invalid_argument
  culprit: $1
- match: 'error: the supplied chat template is not supported.*'
  cause: invalid_argument
  culprit: --chat-template
  remedy: Fix the template that --chat-template or --chat-template-file gives.
- match: 'V cache (?:quantization requires flash_attn|type \S+ with block size .*)|quantized V cache was requested.*'
  cause: invalid_argument
  culprit: --cache-type-v
  remedy: Do not quantise the cache's values, or, if the message asks for it, turn flash attention on.
  try: ['!--cache-type-v !LLAMA_ARG_CACHE_TYPE_V']
- match: 'K cache type \S+ with block size .*'
  cause: invalid_argument
  culprit: --cache-type-k
  remedy: Do not quantise the cache's keys.
  try: ['!--cache-type-k !LLAMA_ARG_CACHE_TYPE_K']
- match: 'n_seq_max must be <= (\d+)'
  cause: invalid_argument
  culprit: --parallel
  remedy: Give --parallel a smaller number.
  try: --parallel $1
- match: 'invalid value for main_gpu: .*'
  cause: invalid_argument
  culprit: --main-gpu
  remedy: Give --main-gpu the index of a GPU that there is.
- match: 'couldn''t bind HTTP server socket, hostname: (\S+), port: (\d+)'
  stage: launch
  cause: address_in_use
  culprit: $1:$2
  summary: llama-server cannot listen on $1:$2.
  remedy: Choose another --port or stop the process that holds it, and check that --host is this host. A certificate that it cannot use gives the same message.

# Files that are absent or cut.
- match: 'failed to open GGUF file ''(.*-\d{5}-of-\d{5}\.gguf)'''
  cause: incomplete_model
  culprit: $1
  summary: $1, a part of the split model, is absent or cannot be read.
- match: 'failed to open GGUF file ''(.*)'''
  stage: config
  cause: invalid_argument
  culprit: $1
  summary: $1 is absent or cannot be read.
  remedy: Fix that path in the arguments.
- match: 'failed to open GGUF file ''(.*)'''
  stage: weights
  cause: invalid_argument
  culprit: $1
  summary: $1 is absent or cannot be read.
  remedy: Fix that path in the arguments.
- match: 'failed to open GGUF file ''(.*)'''
  stage: launch
  cause: missing_file
  culprit: $1
  summary: $1 is absent or cannot be read.
- match: 'error: failed to download model.*|error from HF API.*'
  stage: launch
  cause: missing_file
  remedy: Check the repository's and the file's name, HF_TOKEN and the way to the hub, or give a local file with -m.
- match: 'tensor ''(\S+)'' data is not within the file bounds.*'
  cause: incomplete_model
  culprit: $1
- match: 'unexpectedly reached end of file|failed to seek for tensor .*|corrupted model: \d+ tensors expected but \d+ found'
  cause: incomplete_model

# A rehearsal has these from archreg's own reading of the file.
- match: "invalid magic characters: 'vers'"
  stage: launch
  cause: incomplete_model
  summary: The file starts as a Git LFS pointer does, and holds no model.
  remedy: Run 'git lfs pull', or download the file itself.
- match: "invalid magic characters: '(?:<htm|<!DO|<!do|<\\?xm)'|failed to read magic"
  stage: launch
  cause: incomplete_model
  summary: The model's path leads to an empty file, a folder or a saved web page ($&).
- match: 'illegal split file idx: \d+ \(file: (.*?)\), model must be loaded with the first split'
  stage: launch
  cause: incomplete_model
  culprit: $1
  summary: $1 is a later part of a split model.
  remedy: Name the first part, whose name has 00001-of-.
- match: 'invalid magic characters(?:.*\n){1,3}.*?([^\s'']+\.(?:safetensors|bin|pth?|onnx))\b'
  stage: launch
  cause: other_format
  culprit: $1
  summary: $1 is no GGUF, and llama.cpp reads nothing else.
  remedy: Download the model as a GGUF, or convert it with convert_hf_to_gguf.py.
- match: 'GGUFv1 is no longer supported'
  stage: launch
  cause: invalid_model
  summary: The file is in version 1 of GGUF, which llama.cpp no longer reads.
- match: "model architecture: 'clip'|CLIP cannot be used as main model"
  stage: launch
  cause: wrong_artifact
  summary: The file is a projector, and not a model.
  remedy: Give it to --mmproj, and the main model to -m.
- match: "expect general\\.type to be 'adapter', but got: model"
  stage: launch
  cause: wrong_artifact
  culprit: --lora
  summary: The file that --lora names is a whole model, and not an adapter.
  remedy: Give --lora a GGUF that convert_lora_to_gguf.py wrote.
# It gives a reason for any other fault of a projector.
- match: '\A(?![\s\S]*(?:gguf_init|clip_init))[\s\S]*?Failed to load CLIP model from (.*)'
  cause: wrong_artifact
  culprit: --mmproj
  summary: The file $1 is no projector, since it has no encoder for images or sound.
  remedy: Give --mmproj the projector that was made for this model, which is usually named mmproj-*.gguf.

# What this build lacks.
- match: 'tensor ''(\S+)'' has invalid ggml type (-?\d+)'
  cause: unsupported_feature
  culprit: tensor type $2
  summary: The tensor $1 is of type $2, which this build of llama.cpp does not have.
  remedy: Use a newer llama.cpp, or another quantisation of the model.
- match: 'tensor ''(\S+)'' of type (\d+) \(.*(?:REMOVED|DEPRECATED).*'
  cause: unsupported_feature
  culprit: tensor type $2
  summary: The tensor $1 is of type $2, which llama.cpp has retired.
  remedy: Use another quantisation of the model.
- match: 'unknown pre-tokenizer type: ''(.*)'''
  cause: unsupported_feature
  culprit: $1
  summary: The model's pre-tokenizer, $1, is one that this build of llama.cpp does not know.
  remedy: Use a newer llama.cpp, at least the one that converted the model.
- match: 'unknown tokenizer: ''(.*)'''
  cause: unsupported_feature
  culprit: $1
- match: 'GGML_ASSERT\(hparams\.rope_scaling_type_train != .*(?:\nlast read: \S+\.rope\.scaling\.type = (.*))?'
  cause: unsupported_feature
  culprit: RoPE scaling $1
- match: 'unknown (?:vision )?projector type:? (\S+)'
  cause: unsupported_feature
  culprit: $1
- match: '(?:unknown|unsupported) model architecture(?:: ''(.*)'')?'
  cause: unknown_architecture
  culprit: $1
- match: 'CLIP cannot be used as main model.*'
  cause: unknown_architecture
  culprit: clip
- match: 'is there a mismatch between the host and model endianness'
  cause: unsupported_feature
  culprit: byte order
  summary: The file's byte order is not this host's, and llama.cpp does not convert it.
  remedy: Convert it with gguf-convert-endian, or take a file made for this kind of host.
- match: 'GGUFv1 is no longer supported.*|this GGUF file is version \d+ but .*'
  cause: unsupported_feature
  culprit: GGUF version
- match: 'binary_op: unsupported types: .*|(?:binary-ops|ops)\.cpp:\d+: fatal error'
  cause: unsupported_feature
  summary: llama.cpp loads the model, and aborts as it warms up, at a tensor of a type that its operation lacks ($&).
  remedy: Convert the model again, leaving norms, biases and other small tensors in F32.

# Tensors that do not fit the model.
- match: &missing 'missing tensor ''(\S+)'''
  stage: launch
  cause: weights_mismatch
  culprit: $1
- {match: *missing, stage: weights, cause: weights_mismatch, culprit: $1}
- match: 'tensor ''(\S+)'' (?:not found|has wrong (?:shape|type)|has incorrect shape|does not exist in base model).*'
  cause: weights_mismatch
  culprit: $1
- match: 'wrong number of tensors.*|unable to find tensor .*|LoRA tensor pair for .*|LoRA tensor .* has unexpected suffix|lora_a tensor is not transposed.*'
  cause: weights_mismatch
- match: 'model arch and LoRA arch mismatch.*|mismatch between text model .* and mmproj .*'
  cause: weights_mismatch
  remedy: Use the one that was made for this model.

# Malformed files.
- match: 'gguf_init_from_\w+: (?:duplicate (?:key|tensor name)|tensor|key) ''(.*?)''.*'
  cause: invalid_model
  culprit: $1
- match: 'gguf_init_from_\w+: (?!failed to open).*'
  cause: invalid_model
- match: 'gguf\.cpp:\d+: .*'
  cause: invalid_model
  summary: llama.cpp aborts on a key whose value is not of the type that GGUF prescribes, such as a general.alignment that is no uint32 ($&).
- match: '(?:illegal|invalid) split .*|missing key \S+ in GGUF split.*|tensor ''\S+'' is duplicated'
  cause: invalid_model
- match: 'expect (?:general|adapter)\.type to be .*'
  cause: invalid_model
  remedy: Give --lora a GGUF that convert_lora_to_gguf.py wrote.

# The tokenizer.
- match: &bad_vocabulary 'error loading model vocabulary: .*?(?:(tokenizer\.[\w.]+).*)?$'
  stage: launch
  cause: invalid_tokenizer
  culprit: $1
- {match: *bad_vocabulary, stage: tokenizer, cause: invalid_tokenizer, culprit: $1}

# Keys.
- match: '[Kk]ey not found(?: in model)?: (\S+)'
  cause: invalid_config
  culprit: $1
  summary: The GGUF lacks the key $1, which llama.cpp needs.
  remedy: Convert the model again, or supply the value with --override-kv.
- match: 'key (\S+) has wrong (?:type|array length).*'
  cause: invalid_config
  culprit: $1
- match: 'error loading model hyperparameters: .*'
  stage: launch
  cause: invalid_config

- match: 'draft (?:model )?vocab.* must (?:closely )?match.*|the draft model .* is not compatible with the target.*'
  stage: launch
  cause: invalid_argument
  culprit: --model-draft
  remedy: Use a draft model that has the target's vocabulary.
- match: 'CPU backend is not loaded|no backends are loaded|no CPU backend found'
  stage: launch
  cause: missing_library
  culprit: libggml-cpu
  summary: 'llama.cpp has loaded no backend that runs here: $&.'
  remedy: Keep the libggml-cpu libraries beside the program, or set GGML_BACKEND_PATH. If they are there, use a build for this CPU.
- match: 'Remote RPC server crashed.*|^Failed to connect to \S+:\d+'
  stage: launch
  cause: distributed_start
  summary: 'It cannot use a server that --rpc names: $&'
  remedy: Start rpc-server on that host, from the same version, and read its output.
# Older builds say no more of a file that they cannot open. They do name any other fault.
- match: '\A(?![\s\S]*(?:gguf_init|magic))[\s\S]*?llama_model_loader: failed to load model from (.*)'
  stage: launch
  cause: missing_file
  culprit: $1
  summary: $1 is absent or cannot be read.
- match: 'error: (?:failed|unable) to (?:load model|create context).*'
  stage: launch
  cause: unknown
  summary: 'llama.cpp does not give its reason here: $&'
  remedy: Start it again with -v, which prints the reason.

- match: 'exiting due to (?:model loading|HTTP server) error'
  cause: consequence

# Any other reason that the engine gives, or assertion of its own, goes by the stage.
- match: 'error loading model: (?!.*alloc).*|^error\b.*|^(?:srv|main:) .*|\.(?:cpp|c|h):\d+: .*|what\(\): (?!.*alloc).*'
  stage: config
  cause: invalid_config
- match: '\.(?:cpp|c|h):\d+: .*|what\(\): (?!.*alloc).*'
  stage: tokenizer
  cause: invalid_tokenizer
- match: 'error loading model: (?!.*alloc).*|\.(?:cpp|c|h):\d+: .*'
  stage: weights
  cause: invalid_config
- match: '^llama_init_from_model: (?!.*alloc).*|^(?:srv|common_\w+:) .*|\.(?:cpp|c|h):\d+: .*|what\(\): (?!.*alloc).*'
  stage: build
  cause: invalid_config
