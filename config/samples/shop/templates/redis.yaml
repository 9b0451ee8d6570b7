apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "shop.metadata" (list . "redis") | nindent 2 }}
spec:
  replicas: 1
  selector:
    matchLabels: {{ include "shop.labels" (list . "redis") }}
  template:
    metadata:
      labels: {{ include "shop.labels" (list . "redis") }}
    spec:
      {{- include "shop.pod" . | nindent 6 }}
      containers:
        - name: redis
          image: {{ .Values.redis.image }}
          command: [redis-server, --save, "", --protected-mode, "no"]
          ports: [{name: redis, containerPort: 6379}]
          readinessProbe:
            tcpSocket: {port: redis}
            periodSeconds: 2
          {{- include "shop.container" . | nindent 10 }}
          {{- include "shop.preStop" . | nindent 10 }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "shop.metadata" (list . "redis") | nindent 2 }}
spec:
  selector: {{ include "shop.labels" (list . "redis") }}
  ports: [{name: redis, port: 6379, targetPort: redis}]
