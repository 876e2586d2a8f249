#include "tests/deployment/launch_lines.hpp"

namespace archreg {
namespace {

// tests/python/test_scripts.py holds quoting and expansion against bash itself.
TEST(Scripts, LeaveOpenWhatOnlyARunCanTell) {
  expect_launches({
      {"N=$(nproc)\nvllm serve o/m --tp $N",
       "2 o/m|--tp|$(nproc) ! stdin:1: $(nproc) is a command's..."},
      {"vllm serve o/m \\\n $MORE", "1 o/m|${MORE} ! stdin:2: $MORE has no value..."},
      {"vllm serve \"$1\"", "1 ${1} ! stdin:1: $1 is given by whoever..."},
      {"A=1\nif nvidia-smi; then A=2; fi\nvllm serve o/m --tp $A",
       "3 o/m|--tp|${A} ! stdin:2: ${A} depends on a test..."},
      {"C='vllm serve o/m'\nfoo && C=\"$C -x\"\n$C", "3 o/m${C} ! stdin:2..."},
      {"n=0\nuntil foo; do n=$((n+1)); done\nvllm serve o/m --seed $n",
       "3 o/m|--seed|${n} ! stdin:2..."},
      {"f() { local -n r=$1; r+=(b); }\na=(o/m); f a\nvllm serve ${a[@]}",
       "3 ${a} ! stdin:1: archreg does not follow how $a is changed..."},
      {"x=$(false) || x=2\nvllm serve o/m $x", "2 o/m|${x} ! stdin:1..."},
      {"a[$(foo)]=1\nvllm serve o/m ${a[3]}", "2 o/m|${a} ! stdin:1..."},
      {"IFS=$(foo); A=o/m\nvllm serve $A", "2 o/m$(foo) ! stdin:1..."},
      {"echo 'dtype: a' > c.yaml\nsed -i s/a/b/ c.yaml\nvllm serve o/m --config c.yaml",
       "3 o/m|--config|c.yaml ! stdin:2: only running the script tells what c.yaml then holds..."},
      {"foo > v\n. v\nvllm serve o/m", "3 o/m ! stdin:1: only running..."},
      {". ./profiles/absent.sh\nvllm serve o/m",
       "2 o/m ! stdin:1: the script takes its settings..."},
      {"docker run --gpus $N vllm/vllm-openai o/m", "1 o/m ! stdin:1: $N has no value..."},
      {"docker run --shm-size $S vllm/vllm-openai o/m", "1 o/m ! stdin:1: $S has no value..."},
      {"CUDA_VISIBLE_DEVICES=$(foo) vllm serve o/m", "1 o/m ! stdin:1: $(foo)..."},
      {"vllm serve o/m\ntrap 'vllm serve o/n' EXIT",
       "1 o/m\n2  ! stdin:2: archreg does not follow..."},
      {"vllm serve o/m\nvllm server o/n", "1 o/m\n2  ! stdin:2: 'server' is no command of vllm..."},
      {"vllm serve o/m\nkubectl apply -f - <<< '{image: vllm/vllm-openai}'",
       "1 o/m\n2  ! stdin:2: archreg cannot follow what kubectl starts."},
      {"MY_TOKEN=abcdefgh\n[ \"$MY_TOKEN\" ] && A=1\nvllm serve o/m $A ${MY_TOKEN:0:4}",
       "3 o/m|1|${MY_TOKEN:0:4} ! stdin:3..."},
      {". ./conda/absent.sh\nvllm serve o/m", "2 o/m ! stdin:1: the script takes its settings..."},
      {". /a/modules/absent.sh\nvllm serve o/m",
       "2 o/m ! stdin:1: the script takes its settings..."},
      {". /usr/share/Modules/init/bash\nvllm serve o/m", "2 o/m"},
      {"docker run --shm-size abc vllm/vllm-openai o/m",
       "1 o/m ! stdin:1: 'abc' is no size for /dev/shm."},
      {"read M\nvllm serve $M", "2 ${M} ! stdin:1: $M is read when..."},
      {"vllm serve /m/*.gguf", "1 /m/*.gguf ! stdin:1: /m/*.gguf depends on the files..."},
      {"source absent.conf\nvllm serve o/m",
       "2 o/m ! stdin:1: the script takes its settings from absent.conf..."},
      {"export $(cat x)\nvllm serve o/m", "2 o/m ! stdin:1: $(cat x)..."},
      {"export VLLM_A=$(foo)\nvllm serve o/m", "2 o/m ! stdin:1: $(foo)..."},
      {"strace -f vllm serve o/m", "1  ! stdin:1: archreg cannot follow what strace starts."},
      {"python -m vllm.entrypoints.api_server",
       "1  ! stdin:1: archreg cannot follow what the module..."},
      {"if true; then\n vllm serve o/m",
       "2  ! stdin:2: archreg cannot read this as a script: 'fi' is missing."},
      {"exit\nvllm serve o/m", "2  ! stdin:2: archreg cannot follow how..."},
      {"export OTHER=$(foo); X=$(bar)\nvllm serve o/m --api-key $(cat key)",
       "2 o/m|--api-key|$(cat key)"},
  });
}

TEST(Scripts, HaveEachLaunchThatACallerCouldReach) {
  expect_launches({
      {"[ -z \"$HF_TOKEN\" ] && exit 1\nvllm serve ${M:-o/m}", "2 o/m"},
      {"M=${1:-}\n[ -n \"$M\" ] || exit\nvllm serve $M",
       "3 ${M} ! stdin:2: the launch is reached only if $M..."},
      {"M=\nwhile [ $# -gt 0 ]; do M=$1; shift; done\n[ \"$M\" ] || exit\nvllm serve $M",
       "4 ${M} ! stdin:3..."},
      {"if [ \"$BIG\" ]; then\nvllm serve o/b\nelse\nvllm serve o/s\nfi", "2 o/b\n4 o/s"},
      {"case ${S:-a} in\na) vllm serve o/a;;\nb) vllm serve o/b;;\nesac", "2 o/a\n3 o/b"},
      {"if foo; then\nvllm serve o/a\nelse\nvllm serve o/b\nfi", "2 o/a\n4 o/b"},
      {"A=1\nif [ $A = 2 ]; then vllm serve o/dead; fi\nvllm serve o/m", "3 o/m"},
      {"[ -n \"$Q\" ] && X=\"-q $Q\"\nvllm serve o/m ${X:-}", "2 o/m"},
      {"while true; do vllm serve o/m; sleep 1; done", "1 o/m"},
      {"start() {\n vllm serve o/m\n}\n\"$@\"", "2 o/m"},
      {"for g in 0 1; do CUDA_VISIBLE_DEVICES=$g vllm serve o/m --port 80$g & done",
       "1 o/m|--port|800 x1\n1 o/m|--port|801 x1"},
      {"[ -f absent.env ] && . absent.env\nsource .venv/bin/activate\nvllm serve o/m", "3 o/m"},
      {"pkill -f 'vllm serve'\necho vllm serve o/m\nvllm bench serve --model o/m # vllm serve",
       "error: stdin holds no launch..."},
  });
}

TEST(Scripts, AreFollowedThroughWhatStartsAnotherProgram) {
  expect_launches({
      {"nohup env VLLM_A=1 nice -n 5 uv run --python 3.12 vllm serve o/m > log 2>&1 &",
       "1 o/m VLLM_A=1"},
      {"export VLLM_A=1\nVLLM_B=2\nsudo vllm serve o/m", "3 o/m"},
      {"$PYTHON -u -m sglang.launch_server --model-path o/m", "1 --model-path|o/m"},
      {"tmux new -d -s a 'vllm serve o/m'", "1 o/m"},
      {"ssh -p 2 host bash -s <<'E'\nM=o/m\nvllm serve $M\nE", "3 o/m"},
      {"cat > job <<E\n#SBATCH --gpus=2\nvllm serve o/m\nE\nsbatch job", "5 o/m x2"},
      {"printf a | (echo '#SBATCH --gpus=4'; echo vllm serve o/m) > job\nsbatch --gpus=1 job",
       "2 o/m x1"},
      {"echo vllm==0.9.0 > r\npip install -r r | tail\nvllm serve o/m", "3 o/m on vllm@0.9.0"},
      {"pip install vllm==0.10.2\nvllm serve o/m", "2 o/m on vllm@0.10.2"},
      {"#!/bin/bash\n#SBATCH --gres=gpu:h100:4 # 8\n#SBATCH -N 2\nsrun vllm serve o/m -tp "
       "$SLURM_GPUS_ON_NODE",
       "4 o/m|-tp|4 x8 H100"},
      {"#SBATCH --gres=gpu:a100:1\nvllm serve o/m",
       "2 o/m ! stdin:2: archreg cannot tell which GPU 'a100' is."},
      {"apptainer exec --nv docker://vllm/vllm-openai:v0.9.0 vllm serve o/m",
       "1 o/m on vllm@0.9.0"},
  });
}

TEST(Scripts, StartContainersAsDockerDoes) {
  expect_launches({
      {"docker run -dit --rm -p 1:1 --gpus 2 --shm-size=1g -e VLLM_A=1 -eVLLM_B "
       "vllm/vllm-openai:v0.12.0 o/m",
       "1 o/m on vllm@0.12.0 x2 shm=1073741824 VLLM_A=1"},
      {"export VLLM_A=1 VLLM_B=2\npodman run -e VLLM_B --device nvidia.com/gpu=3 "
       "mirror.io/vllm/vllm-openai:v0.9.0 --model o/m",
       "2 --model|o/m on vllm@0.9.0 x1 VLLM_B=2"},
      {"docker run --gpus '\"device=2,3\"' -e CUDA_VISIBLE_DEVICES=0,3 vllm/vllm-openai:latest o/m",
       "1 o/m x1"},
      {"docker run --entrypoint sh lmsysorg/sglang:v0.5.4.post1-cu129 -c 'python3 -m "
       "sglang.launch_server --model o/m $UNSET'",
       "1 --model|o/m on sglang@0.5.4.post1"},
      {"docker run -e LLAMA_ARG_HF_REPO=o/m ghcr.io/ggml-org/llama.cpp:server-cuda12-b9222 -c 8",
       "1 -c|8 on llama.cpp@9222"},
      {"docker run ghcr.io/ggml-org/llama.cpp:full-b6191 --server -hf o/m",
       "1 -hf|o/m on llama.cpp@6191"},
      {"docker run vllm/vllm-openai:0.10.2 --model o/m", "1 --model|o/m on vllm@0.10.2"},
      {"docker run my.io/vllm-openai:v0.10.2-fix --model o/m", "1 --model|o/m on vllm@0.10.2"},
      {"docker run my.io/serving:3.1 --model o/m --max-model-len 8",
       "1 --model|o/m|--max-model-len|8"},
      {"docker run $FLAGS vllm/vllm-openai:v0.12.0 o/m",
       "1 o/m on vllm@0.12.0 ! stdin:1: $FLAGS has no value..."},
      {"docker run vllm/vllm-openai:v0.12.0 vllm serve o/m",
       "1  on vllm@0.12.0 ! stdin:1: the image's entry point is 'vllm serve'..."},
      {"docker run --device /dev/kfd rocm/vllm vllm serve o/m",
       "1 o/m ! stdin:1: it runs on /dev/kfd..."},
      {"docker run vllm/vllm-openai:v0.12.0 /etc",
       "1 /etc on vllm@0.12.0 ! stdin:1: archreg cannot reach /etc: it is in the image..."},
      {"docker run -d --name c --gpus 1 lmsysorg/sglang:v0.5.4 sleep inf\ndocker exec c sglang "
       "serve --model o/m",
       "2 --model|o/m on sglang@0.5.4 x1"},
      {"docker run lmcache/vllm-router --port 1", "error: stdin holds no launch..."},
  });
}

TEST(Scripts, CannotNameCode) {
  for (const char* arguments :
       {"--worker-cls a", "--worker_extension-cls=a", "--tool-parser-plug a", "--middleware a",
        "--x a.py", "--x os.system", "--x a:b", "--log-config /dev/null",
        "--kv-transfer-config.kv_connector_module_path a",
        R"(--kv-transfer-config '{"kv_connector_\u006dodule_path": "a"}')",
        R"(-cc '{"backend": ["a\u002eb"]}')", R"(-cc "{'worker_cls': 1}")",
        R"(--kv-transfer-config '{"a_module": "a", "b": NaN, "c": "{{"}')",
        R"(--hf-overrides '{"auto_map": {}}')"}) {
    EXPECT_THAT(launch_lines(std::string("vllm serve o/m ") + arguments),
                testing::HasSubstr("load code"))
        << arguments;
  }
  EXPECT_THAT(launch_lines(R"(vllm serve o/m --x '{"a_\u006dodule": "a", "b": NaN}')"),
              testing::HasSubstr("is not JSON"));
  for (const char* variable :
       {"LD_PRELOAD", "PYTHONPATH", "VLLM_NCCL_SO_PATH", "VLLM_LOGGING_CONFIG_PATH"})
    EXPECT_THAT(launch_lines(variable + std::string("=a vllm serve o/m")),
                testing::HasSubstr("load code"))
        << variable;
  for (const char* arguments :
       {"--reasoning-parser qwen3", "--served-model-name a.b c.d", "--lora-modules a=o/a",
        "--host my.host", R"(-cc '{"splitting_ops": ["vllm.unified_attention"]}')",
        "--chat-template '{{ a.b }}'", "--download-dir /d"}) {
    EXPECT_THAT(launch_lines(std::string("vllm serve o/m ") + arguments),
                testing::Not(testing::HasSubstr(" ! ")))
        << arguments;
  }
}

TEST(Scripts, AreRefusedPastALimit) {
  std::string calls = "f0() { :; }\n";
  for (int level = 1; level < 40; ++level)
    calls += fmt::format("f{0}() {{ f{1}; f{1}; }}\n", level, level - 1);
  for (const std::string& text :
       {std::string(100, '(') + "a b", "a=x; for i in {1..64}; do a=$a$a; done" + std::string(),
        "e='eval $e'; eval $e" + std::string(), calls + "f39",
        fmt::format("x={0}{0}; y=${{x//*{0}b/c}}", std::string(250, 'a')),
        fmt::format("export A={}; for i in {{1..99}}{{1..9}}; do vllm serve o/$i; done",
                    std::string(500'000, 'a'))}) {
    EXPECT_THAT(launch_lines(text + "\nvllm serve o/m"),
                testing::ContainsRegex("^error: stdin:[0-9]+: .*limit"))
        << text;
  }
}

}  // namespace
}  // namespace archreg
