apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "shop.metadata" (list . "worker") | nindent 2 }}
spec:
  replicas: {{ .Values.worker.replicas }}
  selector:
    matchLabels: {{ include "shop.labels" (list . "worker") }}
  template:
    metadata:
      labels: {{ include "shop.labels" (list . "worker") }}
    spec:
      {{- include "shop.pod" . | nindent 6 }}
      containers:
        - name: worker
          image: {{ .Values.postgres.image }}
          command: [bash, /shop/worker.sh]
          {{- include "shop.container" . | nindent 10 }}
          envFrom: [{secretRef: {name: {{ .Release.Name }}-env}}]
          volumeMounts: [{name: files, mountPath: /shop}]
      volumes: [{name: files, configMap: {name: {{ .Release.Name }}-files}}]
