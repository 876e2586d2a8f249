apiVersion: apps/v1
kind: Deployment
metadata:
  name: chat
spec:
  selector:
    matchLabels: {app: chat}
  template:
    metadata:
      labels: {app: chat}
    spec:
      nodeSelector:
        nvidia.com/gpu.product: {{ .Values.gpu }}
      containers:
        - name: vllm
          image: {{ .Values.image }}
          args: [{{ .Values.model }}, --max-model-len, {{ quote .Values.context }}]
          resources:
            limits: {nvidia.com/gpu: 1}
