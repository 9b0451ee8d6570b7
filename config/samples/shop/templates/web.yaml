apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "shop.metadata" (list . "web") | nindent 2 }}
spec:
  replicas: {{ .Values.web.replicas }}
  selector:
    matchLabels: {{ include "shop.labels" (list . "web") }}
  template:
    metadata:
      labels: {{ include "shop.labels" (list . "web") }}
    spec:
      {{- include "shop.pod" . | nindent 6 }}
      containers:
        - name: web
          image: {{ .Values.web.image }}
          command: [nginx, -e, stderr, -c, /shop/nginx.conf]
          ports: [{name: http, containerPort: 8080}]
          readinessProbe:
            httpGet: {path: /, port: http}
            periodSeconds: 2
            timeoutSeconds: 5
          {{- include "shop.container" . | nindent 10 }}
          {{- include "shop.preStop" . | nindent 10 }}
          volumeMounts: [{name: files, mountPath: /shop}]
      volumes: [{name: files, configMap: {name: {{ .Release.Name }}-files}}]
---
apiVersion: v1
kind: Service
metadata:
  {{- include "shop.metadata" (list . "web") | nindent 2 }}
spec:
  selector: {{ include "shop.labels" (list . "web") }}
  ports: [{name: http, port: 80, targetPort: http}]
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "shop.metadata" (list . "web") | nindent 2 }}
spec:
  {{- with .Values.ingress.className }}
  ingressClassName: {{ . }}
  {{- end }}
  rules:
    - host: {{ .Release.Name }}.{{ .Release.Namespace }}.{{ .Values.ingress.domain }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: {name: {{ .Release.Name }}-web, port: {name: http}}
