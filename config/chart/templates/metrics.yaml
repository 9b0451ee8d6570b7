{{- include "servicepods.values" . -}}
{{- if .Values.metrics.enabled -}}
apiVersion: v1
kind: Service
metadata:
  name: {{ include "servicepods.fullname" . }}-metrics
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "servicepods.labels" . | nindent 4 }}
    app.kubernetes.io/component: metrics
spec:
  # Replicas report different things, so each is scraped by its own address.
  clusterIP: None
  selector:
    {{- include "servicepods.selector" . | nindent 4 }}
  ports:
    - name: metrics
      port: {{ .Values.metrics.port }}
      targetPort: metrics
---
# Bind this to the ServiceAccount that scrapes.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "servicepods.fullname" . }}-metrics-reader
  labels:
    {{- include "servicepods.labels" . | nindent 4 }}
rules:
  - nonResourceURLs: [/metrics]
    verbs: [get]
{{- end }}
