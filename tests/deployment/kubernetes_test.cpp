#include "tests/deployment/launch_lines.hpp"

namespace archreg {
namespace {

std::string pod_with(const std::string& container, const std::string& spec = "") {
  return fmt::format("kind: Pod\nspec: {{{} containers: [{{image: vllm/vllm-openai, {}}}]}}\n",
                     spec, container);
}

TEST(Kubernetes, FindsAPodsTemplateInAnyKind) {
  const std::string pod = "{spec: {containers: [{image: vllm/vllm-openai, args: [o/m]}]}}";
  expect_launches({
      {"kind: StatefulSet\nspec: {template: " + pod + "}", "2 o/m"},
      {"kind: CronJob\nspec: {jobTemplate: {spec: {template: " + pod + "}}}", "2 o/m"},
      {"---\n---\nkind: List\nitems:\n- {kind: PodTemplate, template: " + pod +
           "}\n---\nkind: Job\nspec: {template: " + pod + "}",
       "5 o/m\n8 o/m"},
      {R"({"kind": "Pod", "spec": {"containers": [{"image": "vllm/vllm-openai", "args": ["o/m"]}]}})",
       "1 o/m"},
      {"kind: Group\nspec: {containers: [{image: vllm/vllm-openai, args: [o/m, $(RANK)]}]}",
       "2 o/m|$(RANK) ! stdin:2: $(RANK) has no value in the files."},
      {"kind: Model\nspec: {engine: VLLM}",
       "2  ! stdin:2: archreg does not know the pod that an operator makes of a Model."},
      {pod_with("args: [o/m]",
                "initContainers: [{image: vllm/vllm-openai, command: [python, fetch.py]}],"),
       "2 o/m"},
      {pod_with("command: [/start.sh]"),
       "2  ! stdin:2: archreg cannot follow what /start.sh starts."},
      {pod_with("command: [sh, -c], args: [vllm, serve, o/m]"),
       "2  ! stdin:2: vllm gets no arguments."},
      {pod_with("command: [vllm], args: [--model, o/m]"),
       "2  ! stdin:2: '--model' is no command..."},
      {"kind: Pod\nspec: {containers: [{name: vllm, args: [o/m]}]}",
       "2 o/m ! stdin:2: the container has no image."},
      {"apiVersion: v1\nKind: Pod\nmetadata: {}", "error: stdin:1: this object has no kind"},
      {pod_with("command: [sleep, infinity]"), "error: stdin holds no launch..."},
      {"kind: Pod\nspec: {{ .Values.spec }}",
       "error: stdin:2: a mapping is used as a key; it seems to be a template..."},
  });
}

TEST(Kubernetes, ExpandsVariablesByItsOwnRules) {
  const std::string map =
      "---\nkind: ConfigMap\nmetadata: {name: c}\ndata: {A: '1', M: o/n, c.yaml: 'model: o/c', "
      "run.sh: vllm serve $M}\n";
  const std::string volume = "volumes: [{name: v, configMap: {name: c}}],";
  expect_launches({
      {pod_with(
           "args: [o/m, $(A)-$$(A)-$(B)-$(C)], env: [{name: B, value: $(A)}, {name: A, value: x}]"),
       "2 o/m|x-$(A)-$(A)-$(C)"},
      {pod_with("args: [$(VLLM_M)], envFrom: [{prefix: VLLM_, configMapRef: {name: c}}], env: "
                "[{name: VLLM_A, value: '2'}]") +
           map,
       "2 o/n VLLM_A=2..."},
      {pod_with("args: [$(M)], env: [{name: M, valueFrom: {configMapKeyRef: {name: c, key: M}}}]") +
           map,
       "2 o/n"},
      {pod_with("args: [o/m], env: [{name: X, valueFrom: {configMapKeyRef: {name: c, key: X}}}]") +
           map,
       "2 o/m ! stdin:2: the ConfigMap c has no key X..."},
      {pod_with("args: [o/m], envFrom: [configMapRef: {name: d}]") + map,
       "2 o/m ! stdin:2: the container takes variables from the ConfigMap d..."},
      {pod_with("args: [o/m], envFrom: [{configMapRef: {name: d, optional: true}}, secretRef: "
                "{name: s}]"),
       "2 o/m"},
      {pod_with("args: [$(M)], env: [{name: M, valueFrom: {secretKeyRef: {name: s}}}]"),
       "2 [masked] ! stdin:2: archreg does not use..."},
      {pod_with("args: [o/m], env: [{name: VLLM_HOST_IP, valueFrom: {fieldRef: {fieldPath: "
                "status.podIP}}}]"),
       "2 o/m VLLM_HOST_IP=127.0.0.1"},
      {pod_with("args: [o/m, --port, 80]"),
       "2 o/m|--port|80 ! stdin:2: Kubernetes refuses this value..."},
      {pod_with("command: [sh, /v/run.sh], env: [{name: M, value: o/s}], volumeMounts: [{name: v, "
                "mountPath: /v}]",
                volume) +
           map,
       "6 o/s"},
      {pod_with("args: [--config, /c.yaml], volumeMounts: [{name: v, mountPath: /c.yaml, subPath: "
                "c.yaml}]",
                volume) +
           map,
       "2 --config|/c.yaml"},
      {"kind: Pod\nspec:\n containers:\n - image: vllm/vllm-openai\n   command: [bash, -c]\n   "
       "args:\n   - |\n     N=$(nproc)\n     vllm serve o/m -tp $N\n",
       "9 o/m|-tp|$(nproc) ! stdin:8..."},
  });
}

TEST(Kubernetes, GivesAPodTheVariablesOfServices) {
  const auto service = [](const std::string& metadata, const std::string& spec) {
    return fmt::format("---\nkind: Service\nmetadata: {{{}}}\nspec: {{{} ports: [port: 80]}}\n",
                       metadata, spec);
  };
  const std::string pod = pod_with("args: [o/m]");
  expect_launches({
      {pod + service("name: vllm", ""), "2 o/m VLLM_PORT=tcp://10.96.0.1:80"},
      {pod + service("name: vllm", "clusterIP: None,") +
           service("name: vllm, namespace: other", "") + service("name: web", ""),
       "2 o/m"},
      {pod + "\n# Source: a\n" + service("name: vllm, namespace: prod", ""), "2 o/m VLLM_PORT..."},
      {pod_with("args: [o/m]", "enableServiceLinks: false,") + service("name: vllm", ""), "2 o/m"},
      {pod_with("args: [o/m, $(MY_DB_SERVICE_PORT)], env: [{name: VLLM_PORT, value: '1'}]") +
           service("name: vllm", "") + service("name: my-db", ""),
       "2 o/m|80 VLLM_PORT=1"},
  });
}

TEST(Kubernetes, TakesGpusFromLimitsAndLabels) {
  const std::string two = "args: [o/m], resources: {limits: {nvidia.com/gpu: 2, memory: 1G}}";
  const std::string shm = two + ", volumeMounts: [{name: s, mountPath: /dev/shm}]";
  expect_launches({
      {pod_with(two, "nodeSelector: {nvidia.com/gpu.product: NVIDIA-A100-SXM4-80GB},"),
       "2 o/m x2 A100-80GB"},
      {pod_with(two, "nodeSelector: {cloud.google.com/gke-accelerator: nvidia-tesla-t4},"),
       "2 o/m x2 T4"},
      {pod_with(two,
                "nodeSelector: {node.kubernetes.io/instance-type: g6e.12xlarge, gpu: 'true'},"),
       "2 o/m x2 L40S"},
      {pod_with(two,
                "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: "
                "{nodeSelectorTerms: "
                "[matchExpressions: [{key: gpu, operator: In, values: [l4, h100]}]]}}},"),
       "2 o/m x2 L4 x2 H100"},
      {pod_with(two,
                "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: "
                "{nodeSelectorTerms: [matchExpressions: [{key: gpu, operator: In, values: [l4]}], "
                "{}]}}},"),
       "2 o/m x2"},
      {pod_with(two, "nodeSelector: {cloud.google.com/gke-gpu-partition-size: 1g.5gb},"),
       "2 o/m ! stdin:2: it runs on a part of a GPU..."},
      {pod_with("args: [o/m], resources: {limits: {nvidia.com/gpu: 0.5}}"),
       "2 o/m ! stdin:2: '0.5' is no whole count of GPUs."},
      {pod_with(two, "nodeSelector: {nvidia.com/gpu.product: Z9},"),
       "2 o/m ! stdin:2: archreg cannot tell which GPU 'Z9' is."},
      {pod_with("args: [o/m], resources: {limits: {nvidia.com/mig-1g.5gb: 1}}"),
       "2 o/m ! stdin:2: it runs on nvidia.com/mig..."},
      {pod_with(shm, "volumes: [{name: s, emptyDir: {medium: Memory, sizeLimit: 1Ki}}],"),
       "2 o/m x2 shm=1024"},
      {pod_with(shm, "volumes: [{name: s, emptyDir: {medium: Memory}}],"),
       "2 o/m x2 shm=1000000000"},
  });
}

TEST(Kubernetes, DoesWhatLeaderWorkerSetAndKServeDo) {
  const auto group = [](const std::string& arguments) {
    return "kind: LeaderWorkerSet\nspec: {leaderWorkerTemplate: {size: 2, workerTemplate: {spec: "
           "{containers: [{image: "
           "vllm/vllm-openai, resources: {limits: {nvidia.com/gpu: 8}}, args: [o/m" +
           arguments + "]}]}}}}";
  };
  const std::string runtime =
      "kind: ServingRuntime\nmetadata: {name: r}\nspec: {supportedModelFormats: [{name: f, "
      "autoSelect: true}], containers: "
      "[{image: vllm/vllm-openai, args: [--model=/mnt/models, '--served-model-name={{.Name}}'], "
      "env: [{name: VLLM_A, value: a}]}]}\n---\n";
  const std::string service =
      "kind: InferenceService\nmetadata: {name: s}\nspec: {predictor: {model: {";
  expect_launches({
      {group(""), "2 o/m x16"},
      {group(", --nnodes, $(LWS_GROUP_SIZE), -r, $(LWS_WORKER_INDEX)"),
       "2 o/m|--nnodes|2|-r|0 x8\n2 o/m|--nnodes|2|-r|1 x8"},
      {runtime + service +
           "modelFormat: {name: f}, storageUri: 'hf://o/m', args: [-x], env: [{name: VLLM_A, "
           "value: b}]}}}",
       "7 --model=/mnt/models|--served-model-name=s|-x VLLM_A=b"},
      {runtime + service + "runtime: r, storageUri: 's3://b/m'}}}",
       "7 --model=/mnt/models|--served-model-name=s ! stdin:7: archreg cannot reach /mnt/models: "
       "it is in s3://b/m."},
      {service + "modelFormat: {name: huggingface}}}}",
       "3  ! stdin:3: KServe takes its command from a runtime for huggingface..."},
      {service + "modelFormat: {name: sklearn}}}}", "error: stdin holds no launch..."},
  });
}

TEST(Kubernetes, IsRefusedPastALimit) {
  std::string aliases = "a0: &a0 [x, x]\n";
  for (int level = 1; level < 40; ++level)
    aliases += fmt::format("a{0}: &a{0} [*a{1}, *a{1}]\n", level, level - 1);
  for (const std::string& text : {aliases, "a: " + std::string(200, '[') + std::string(200, ']')})
    EXPECT_THAT(launch_lines(text), testing::ContainsRegex("^error: stdin:[0-9]+: .*limit"));
  expect_launches({{"a: &a [*a]", "error: stdin:1: not valid YAML..."},
                   {"---\n,", "error: stdin:2: not valid YAML..."}});
}

}  // namespace
}  // namespace archreg
