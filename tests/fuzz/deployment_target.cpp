#include "check/deployed/deployed_launch.hpp"
#include "deployment/deployment_files.hpp"
#include "support/error.hpp"
#include "tests/fuzz/targets.hpp"

namespace archreg {

bool fuzz_deployment(std::string_view bytes) {
  static const ContainerGuides guides =
      read_container_guides(read_manifests({BUILD_FOLDER "/lib/archreg/adapters"}));
  Survey survey{guides};
  try {
    read_deployment_files(survey, {{"-", std::string(bytes)}});
  } catch (const UsageError&) {
    return false;
  }
  for (const FoundLaunch& found : survey.launches) {
    const DeployedLaunch deployed = prepare_launch(survey, found, {});
    if (contains(json_text(deployed.facts), "\\u0001")) throw Error("a mark is shown");
    for (const RehearsalTerms& terms : deployed.terms) {
      if (!is_known(join(terms.arguments, " "))) throw Error("an unknown reaches the engine");
    }
  }
  return true;
}

std::vector<std::string> deployment_seeds() {
  return {R"(#!/bin/bash
#SBATCH --gres=gpu:h100:2 -N 2
declare -A sizes=([a]=1 [b]=2); args=(--seed "${1:-0}" {x,y}); n=$((2 * ${sizes[b]} + 1))
serve() { local m=${1##*/}; srun env A=b vllm serve "org/${m/x/y}" "${args[@]:1}" --tp $n & }
while [[ $# -gt 0 && ! -z $1 ]]; do case $1 in -a|b*) shift 2;; *) break;; esac; done
for ((i = 0; i < 2; i++)); do [ -n "$X" ] || serve x$i `date` | tee log; done
cat > c.yaml <<-EOF
	model: $(dirname a/b/c)/m
EOF
if true; then docker run -dit -e A=$'\x41' --gpus '"device=0,1"' -v .:/w vllm/vllm-openai:v0.9.0 --config /w/c.yaml; fi
)",
          R"(x-base: &base {image: "vllm/vllm-openai:${TAG:-v0.12.0}", shm_size: 1g, gpus: all}
services:
  a: {<<: *base, command: "org/m -sc '{\"model\": \"/d\"}'", environment: [VLLM_A=$$B], volumes: ["./m:/d"]}
  b: {extends: a, entrypoint: [sh, -c], command: ["exec vllm serve $${M:-org/m}"]}
  c: {build: {dockerfile_inline: "ARG V=1\nFROM vllm/vllm-openai:v$$V\nCOPY a /b\nCMD [\"org/m\"]"}}
)",
          R"(kind: List
items:
  - {kind: ConfigMap, metadata: {name: c}, data: {M: org/m, run.sh: "vllm serve $M"}}
  - {kind: Service, metadata: {name: vllm}, spec: {ports: [{port: 1, name: a}]}}
  - kind: LeaderWorkerSet
    spec: {leaderWorkerTemplate: {size: 2, workerTemplate: {spec: &pod {
      nodeSelector: {gpu: L4}, volumes: [{name: v, configMap: {name: c}}],
      containers: [{image: vllm/vllm-openai, command: [sh, /v/run.sh, $(M)], envFrom: [configMapRef: {name: c}],
                    volumeMounts: [{name: v, mountPath: /v}], resources: {limits: {nvidia.com/gpu: 1}}}]}}}}
  - {kind: ServingRuntime, metadata: {name: r}, spec: *pod}
  - {kind: InferenceService, spec: {predictor: {model: {runtime: r, args: ["{{.Name}}"], storageUri: "hf://a/b"}}}}
)"};
}

}  // namespace archreg
