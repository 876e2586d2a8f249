# vLLM with archreg beside it. All three containers use one image, built by the Dockerfile here.
# Before applying: set the image and the claim, and
#   kubectl create secret generic archreg-token --from-literal=token="$(openssl rand -hex 32)"
apiVersion: v1
kind: ConfigMap
metadata:
  name: archreg
data:
  config.yaml: |
    listen: 0.0.0.0:8421
    token_file: /run/secrets/archreg/token
    require_architectures: [LlamaForCausalLM]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: engine
spec:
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
      initContainers:
        # The engine starts only if the model is whole and loads. If not, `kubectl describe pod`
        # shows the cause and the remedy.
        - name: check-model
          image: &image engine-with-archreg
          command: [archreg, check, /model]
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
      containers:
        - name: engine
          image: *image
          # If it fails, `kubectl describe pod` shows the cause and the fix as its last state's message.
          command: [archreg, run, --termination-log, /dev/termination-log, --, vllm, serve, /model]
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
          command: [archreg, serve, --json]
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
            - {name: settings, mountPath: /etc/archreg, readOnly: true}
            - {name: token, mountPath: /run/secrets/archreg, readOnly: true}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - name: model
          persistentVolumeClaim: {claimName: model, readOnly: true}
        - name: settings
          configMap: {name: archreg}
        - name: token
          secret: {secretName: archreg-token}
        - name: scratch
          emptyDir: {}
