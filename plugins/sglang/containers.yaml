images:
  # It has no entry point of its own.
  - names: [lmsysorg/sglang]
    tag: '^v?(\d+\.\d+\.\d+(?:\.post\d+|rc\d+)?)(?:-(?:amd64|arm64|cu\d+|runtime|srt|b200|gb200))*$|'
    folder: /sgl-workspace/sglang
other_tags: ':v?(0\.[3-9]\.\d+(?:\.post\d+)?)(?:[-._+]|$)'

command: [python3, -m, sglang.launch_server]
telltales: [--mem-fraction-static, --tp-size, --chunked-prefill-size, --disable-radix-cache]
other_servers: [sglang_router.launch_server, dynamo.sglang]
other_commands: [generate, version]
companions: [transformers]

variables: [SGL_*, PYTORCH_CUDA_ALLOC_CONF, PYTORCH_ALLOC_CONF]
labels: [$PYTORCH_*, --served-model-name, --host, --fastapi-root-path, --api-key, --admin-api-key, --dist-init-addr,
         --nccl-init-addr, --otlp-traces-endpoint, $SGL*_HOST, $SGL*_IP, $SGL*_URL, $SGL*_PORT]
set_aside: [--download-dir, --file-storage-path, --crash-dump-folder, --export-metrics-to-file-dir, --ssl-keyfile,
            --ssl-certfile, --ssl-ca-certs, $SGL*_CACHE_DIR, $SGL*_PROFILER_DIR, $SGL*_STORAGE_DIR]
code: [--custom-weight-loader, --forward-hooks, $SGLANG_EXTERNAL_*, $SGLANG_HTTP_SERVER_APP_PATH,
       $SGLANG_LOGGING_CONFIG_PATH, $SGLANG_TEST_*]
host_counts: [--nnodes]
