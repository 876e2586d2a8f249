# vLLM with archreg beside it. Every container uses one image, built by the Dockerfile here.
# Before applying: set the image, the claim, the device and the launch, and
#   kubectl create secret generic archreg-token --from-literal=token="$(openssl rand -hex 32)"
apiVersion: v1
kind: ConfigMap
metadata:
  name: archreg
data:
  config.yaml: |
    listen: 0.0.0.0:8421
    token_file: /run/secrets/archreg/token
    require_models: [/model -- --max-model-len 8192]
    # Below the container's limit, so that archreg and not the kernel ends a runaway worker.
    memory_limit: 3072
---
# A pod is given its GPU when it is scheduled, before its init containers run. This job asks for
# none. Apply it first, and roll out only if it completes:
#   kubectl apply -f kubernetes.yaml -l step=check
#   kubectl wait --for=condition=complete --timeout=10m job/check-model && kubectl apply -f kubernetes.yaml -l step!=check
apiVersion: batch/v1
kind: Job
metadata:
  name: check-model
  labels: {step: check}
spec:
  backoffLimit: 0
  ttlSecondsAfterFinished: 600
  template:
    spec:
      restartPolicy: Never
      securityContext: {runAsNonRoot: true, runAsUser: 65532, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: check-model
          image: engine-with-archreg
          command: [archreg, check, --strict, --device, L4, --]
          args: [vllm, serve, /model, --max-model-len, "8192"]
          terminationMessagePolicy: FallbackToLogsOnError
          env: [{name: HOME, value: /tmp}, {name: USER, value: engine}]
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          volumeMounts:
            - {name: model, mountPath: /model, readOnly: true}
            - {name: scratch, mountPath: /tmp}
            - {name: shm, mountPath: /dev/shm}
      volumes:
        - {name: model, persistentVolumeClaim: {claimName: model, readOnly: true}}
        - {name: scratch, emptyDir: {}}
        - {name: shm, emptyDir: {medium: Memory, sizeLimit: 1Gi}}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: engine
spec:
  # The old pod serves until the new one is ready, which a refused launch never is.
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  selector:
    matchLabels: {app: engine}
  template:
    metadata:
      labels: {app: engine}
    spec:
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile: {type: RuntimeDefault}
      # The device of the three checks. `archreg check -f` reads it here.
      nodeSelector: {nvidia.com/gpu.product: NVIDIA-L4}
      initContainers:
        # It rehearses the engine's own launch, and uses no GPU. If that would not start, the engine
        # never runs, and `kubectl describe pod` shows the cause and the fix.
        - name: check-model
          image: &image engine-with-archreg
          command: [archreg, check, --device, L4, --]
          args: &launch [vllm, serve, /model, --max-model-len, "8192"]
          terminationMessagePolicy: FallbackToLogsOnError
          # Give every container the engine's variables: the answers hold for those.
          env: &environment
            - {name: HOME, value: /tmp}
            - {name: USER, value: engine}
          securityContext: &unprivileged
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts: &engine-mounts
            - {name: model, mountPath: /model, readOnly: true}
            - {name: scratch, mountPath: /tmp}
            - {name: shm, mountPath: /dev/shm}
      containers:
        - name: engine
          image: *image
          # If it fails, `kubectl describe pod` shows the cause and the fix as its last state's message.
          command: [archreg, run, --termination-log, /dev/termination-log, --]
          args: *launch
          resources:
            limits: {nvidia.com/gpu: 1}
          terminationMessagePolicy: FallbackToLogsOnError
          env: *environment
          securityContext: *unprivileged
          volumeMounts: *engine-mounts
          ports:
            - {name: http, containerPort: 8000}
          readinessProbe:
            httpGet: {path: /health, port: http}
        - name: archreg
          image: *image
          command: [archreg, serve, --json, --device, L4]
          env: *environment
          securityContext: *unprivileged
          resources:
            # The daemon is small; inspecting a Python engine is not.
            requests: {cpu: 10m, memory: 64Mi}
            limits: {memory: 4Gi}
          ports:
            - {name: archreg, containerPort: 8421}
          livenessProbe:
            httpGet: {path: /livez, port: archreg}
          readinessProbe:
            httpGet: {path: /readyz, port: archreg}
            periodSeconds: 5
          volumeMounts:
            - {name: model, mountPath: /model, readOnly: true}
            - {name: settings, mountPath: /etc/archreg, readOnly: true}
            - {name: token, mountPath: /run/secrets/archreg, readOnly: true}
            - {name: scratch, mountPath: /tmp}
            - {name: daemon-shm, mountPath: /dev/shm}
      volumes:
        - name: model
          persistentVolumeClaim: {claimName: model, readOnly: true}
        - name: settings
          configMap: {name: archreg}
        - name: token
          secret: {secretName: archreg-token}
        - name: scratch
          emptyDir: {}
        # The default of 64 MiB is too small for the queues of a parallel launch.
        - name: shm
          emptyDir: &shm {medium: Memory, sizeLimit: 1Gi}
        # Of the same size, and apart, so that no rehearsal can reach the engine's queues on any kernel.
        - name: daemon-shm
          emptyDir: *shm
