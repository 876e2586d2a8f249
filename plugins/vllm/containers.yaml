images:
  - names: [vllm/vllm-openai]
    # A variant follows the version, as in v0.11.0-x86_64. Tags such as v0.11.0rc2 are their own versions.
    tag: &tag '^v?(\d+\.\d+\.\d+(?:\.\d+|\.post\d+|rc\d+)?)(?:-(?:x86_64|aarch64|arm64|cu\d+|ubuntu\d+))*$|'
    entry_point: &serve [vllm, serve]
    changed_in: 0.11.1
    older_entry_point: &module [python3, -m, vllm.entrypoints.openai.api_server]
    folder: /vllm-workspace
  - names: [vllm/vllm-openai-cpu, vllm-cpu-release-repo, vllm-arm64-cpu-release-repo]
    tag: *tag
    recipe: vllm-cpu
    entry_point: *serve
    changed_in: 0.11.1
    older_entry_point: *module
    folder: /workspace
# LMCache's images have its own version.
other_tags: '^(?!.*lmcache/).*:v?(0\.(?:[4-9]|\d\d)\.\d+(?:\.post\d+)?)(?:[-._+]|$)'

telltales: [--gpu-memory-utilization, --max-model-len, --max-num-seqs, --max-num-batched-tokens, --enforce-eager,
            --tensor-parallel-size, --enable-auto-tool-choice, --enable-prefix-caching]
other_servers: [vllm.entrypoints.api_server, vllm.entrypoints.grpc_server, vllm_tgis_adapter, dynamo.vllm,
                huggingfaceserver]
other_commands: [bench, chat, complete, collect-env, download-kernels, launch, preload, run-batch, snapshot]
helpers: [multi-node-serving.sh, ray_init.sh]
companions: [transformers]

variables: [PYTORCH_CUDA_ALLOC_CONF, PYTORCH_ALLOC_CONF]
labels: [$PYTORCH_*, --served-model-name, --host, --root-path, --api-key, --hf-token, --allowed-origins, --allowed-media-domains,
         --ignore-patterns, --master-addr, --data-parallel-address, -dpa, --otlp-traces-endpoint,
         --disable-access-log-for-endpoints, $VLLM_*_HOST, $VLLM_*_IP, $VLLM_*_URL, $VLLM_*_ENDPOINT,
         $VLLM_USAGE_*, $VLLM_LOGGING_STREAM, $VLLM_LOGGING_PREFIX, $VLLM_PORT, $VLLM_*_PORT]
set_aside: [--download-dir, --allowed-local-media-path, --ssl-keyfile, --ssl-certfile, --ssl-ca-certs, --uds,
            $VLLM_*_ROOT, $VLLM_*_CACHE, $VLLM_*CACHE_DIR, $VLLM_*CACHE_PATH, $VLLM_*PROFILER_DIR,
            $VLLM_RPC_BASE_PATH, $VLLM_DEBUG_DUMP_PATH]
# Python's logging calls any factory that its settings name.
code: [--logits-processors, --log-config-file, --logging-config, --model-class-overrides, --middleware,
       --tool-parser-plugin, --reasoning-parser-plugin, --io-processor-plugin, --worker-cls,
       --worker-extension-cls, --scheduler-cls, $VLLM_*_SO_PATH, $VLLM_LOGGING_CONFIG_PATH,
       $VLLM_RUST_FRONTEND_PATH, $VLLM_CUDA_COMPATIBILITY_PATH, $VLLM_MODEL_REDIRECT_PATH]
not_code: [--model, --reasoning-parser, --max-lora-cls-labels, --endpoint-plugin-stop-timeout]
host_counts: [--nnodes, -n, --data-parallel-size-local, -dpl, --data-parallel-rank, -dpn]
