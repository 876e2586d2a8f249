#include "tests/deployment/launch_lines.hpp"

namespace archreg {
namespace {

constexpr const char* compose_start =
    "x-a: &a {image: vllm/vllm-openai, command: o/m}\nservices:\n";

TEST(Compose, SplitsAndInterpolatesAsComposeDoes) {
  expect_launches(
      {
          {R"(  s: {<<: *a, command: "o/m --x '{\"a\": 1}' a\\ b > log"})",
           R"(3 o/m|--x|{"a": 1}|a b)"},
          {"  s: {<<: *a, command: '${M:-${N-o/m}} --x $$A${B:+b}'}", "3 o/m|--x|$A"},
          {"  s:\n    <<: *a\n    command: |\n      o/m\n      --x ${A:?}",
           "3 o/m|--x|${A} ! stdin:7: $A has no value..."},
          {"  s: {<<: *a, command: o/m 'open}", "3 o/m|'open ! stdin:3: compose cannot split..."},
          {"  s: {<<: *a, entrypoint: [sh, -c], command: ['vllm serve $$M'], environment: {M: o/n, "
           "VLLM_A: 1, VLLM_B: }}",
           "3 o/n VLLM_A=1"},
          {"  s: {<<: *a, image: 'vllm/vllm-openai:${T:-v0.12.0}', environment: "
           "['HF_TOKEN=${HF_TOKEN}']}",
           "3 o/m on vllm@0.12.0"},
          {"  s: {<<: *a, env_file: absent.env}",
           "3 o/m ! stdin:3: the service takes variables from absent.env..."},
          {"  s: {<<: *a, env_file: [{path: absent.env, required: false}]}", "3 o/m"},
          {"  s: {<<: *a, environment: [VLLM_A=1, VLLM_B=1]}\n  t: {extends: s, environment: "
           "{VLLM_B: 2}}",
           "3 o/m VLLM_A=1 VLLM_B=1\n4 o/m VLLM_A=1 VLLM_B=2"},
          {"  s: {<<: *a, environment: [VLLM_A=1, VLLM_B=1], gpus: [count: 2]}\n  t: {extends: s, "
           "environment: {VLLM_B: !reset null}, gpus: !reset []}\n  u: {extends: s, environment: "
           "!override [VLLM_C=1]}",
           "3 o/m x2 VLLM_A=1 VLLM_B=1\n4 o/m VLLM_A=1\n5 o/m x2 VLLM_C=1"},
          {"  s: *a\n---\nservices: {s: {image: 'vllm/vllm-openai:v0.12.0'}}",
           "3 o/m on vllm@0.12.0"},
          {R"(  s: {command: o/m, build: {dockerfile_inline: "FROM vllm/vllm-openai:v0.12.0\nRUN <<E\npip install vllm==0.9.0\nE"}})",
           "3 o/m on vllm@0.9.0"},
          {R"(  s: {command: o/m, build: {dockerfile_inline: "FROM vllm/vllm-openai:v0.12.0\nRUN pip install -r r"}})",
           "3 o/m"},
          {"  s: {extends: s}", "error: stdin:3: nested deeper..."},
          {"  s: {<<: *a, command: /m/a, volumes: ['./absent:/m:ro']}",
           "3 /m/a ! stdin:3: archreg cannot reach /m/a: it is mounted from..."},
          {R"(  s: {build: {args: {V: 0.9.0}, dockerfile_inline: "ARG V\nFROM vllm/vllm-openai:v$$V\nENV VLLM_A 1\nCMD [\"--model\", \"o/m\"]"}})",
           "3 --model|o/m on vllm@0.9.0 VLLM_A=1"},
          {"  s: {image: my/vllm}\n  ui: {image: webui, environment: [VLLM_URL=x]}",
           "3  ! stdin:3: the container runs its image's own command, which the file does not "
           "show."},
      },
      compose_start);
}

TEST(Compose, TakesTheCallersVariablesButNoSecret) {
  const std::string text =
      std::string(compose_start) +
      "  s: {<<: *a, command: '$M --api-key $MY_API_KEY'}\n  t: {<<: *a, command: o/$HF_TOKEN}";
  EXPECT_EQ(launch_lines(text, {"M=o/n", "MY_API_KEY=abcdefgh", "HF_TOKEN=ijklmnop", "VLLM_A=1"}),
            "3 o/n|--api-key|[masked]\n4 o/[masked] ! stdin:4: archreg does not use the value of "
            "$HF_TOKEN.");
  EXPECT_THAT(launch_lines(text, {"HF_TOKEN=ab1cd"}), testing::HasSubstr("4 o/[masked] !"));
  EXPECT_THAT(launch_lines(text, {"M=postgres://me:abcdefgh@db/a"}),
              testing::StartsWith("3 [masked]|"));
}

TEST(Compose, GivesGpusAndSharedMemory) {
  expect_launches(
      {
          {"  s: {<<: *a, deploy: {resources: {reservations: {devices: [{count: 2}]}}}, shm_size: "
           "2gb}",
           "3 o/m x2 shm=2147483648"},
          {"  s: {<<: *a, deploy: {resources: {reservations: {devices: [{device_ids: ['0', '5']}, "
           "{device_ids: ['2']}]}}}}",
           "3 o/m x3"},
          {"  s: {<<: *a, gpus: [device_ids: [$G]]}", "3 o/m ! stdin:3: $G has no value..."},
          {"  s: {<<: *a, gpus: all, environment: [CUDA_VISIBLE_DEVICES=1], shm_size: 1g, ipc: "
           "host}",
           "3 o/m x1"},
          {"  s: {<<: *a, runtime: nvidia, environment: {NVIDIA_VISIBLE_DEVICES: '0,1'}}",
           "3 o/m x2"},
          {"  s: {<<: *a, devices: [nvidia.com/gpu=0]}", "3 o/m x1"},
      },
      compose_start);
}

}  // namespace
}  // namespace archreg
