apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "shop.metadata" (list . "api") | nindent 2 }}
spec:
  selector:
    matchLabels: {{ include "shop.labels" (list . "api") }}
  template:
    metadata:
      labels: {{ include "shop.labels" (list . "api") }}
    spec:
      {{- include "shop.pod" . | nindent 6 }}
      containers:
        - name: api
          image: {{ .Values.api.image }}
          command: [python3, /shop/api.py]
          ports: [{name: http, containerPort: 8080}]
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            timeoutSeconds: 5
          {{- include "shop.container" . | nindent 10 }}
          {{- include "shop.preStop" . | nindent 10 }}
          envFrom: [{secretRef: {name: {{ .Release.Name }}-env}}]
          volumeMounts: [{name: files, mountPath: /shop}]
      volumes: [{name: files, configMap: {name: {{ .Release.Name }}-files}}]
---
apiVersion: v1
kind: Service
metadata:
  {{- include "shop.metadata" (list . "api") | nindent 2 }}
spec:
  selector: {{ include "shop.labels" (list . "api") }}
  ports: [{name: http, port: 80, targetPort: http}]
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  {{- include "shop.metadata" (list . "api") | nindent 2 }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ .Release.Name }}-api}
  minReplicas: {{ .Values.api.minReplicas }}
  maxReplicas: {{ .Values.api.maxReplicas }}
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: AverageValue, averageValue: 200m}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "shop.metadata" (list . "api") | nindent 2 }}
spec:
  minAvailable: 1
  selector:
    matchLabels: {{ include "shop.labels" (list . "api") }}
