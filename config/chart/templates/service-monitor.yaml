{{- include "servicepods.values" . -}}
{{- $name := include "servicepods.fullname" . }}
{{- if .Values.metrics.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "servicepods.labels" . | nindent 4 }}
    {{- with .Values.metrics.serviceMonitor.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: servicepods
      app.kubernetes.io/instance: {{ .Release.Name | quote }}
      app.kubernetes.io/component: metrics
  endpoints:
    - port: metrics
      scheme: https
      interval: {{ .Values.metrics.serviceMonitor.interval }}
      bearerTokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token
      tlsConfig:
        # The metrics are served with the webhook's certificate.
        serverName: {{ $name }}-webhook.{{ .Release.Namespace }}.svc
        ca:
          {{- if .Values.tls.caBundle }}
          configMap:
            name: {{ $name }}-ca
          {{- else }}
          secret:
            name: {{ include "servicepods.tlsSecret" . | quote }}
          {{- end }}
            key: ca.crt
{{- with .Values.tls.caBundle }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}-ca
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "servicepods.labels" $ | nindent 4 }}
data:
  ca.crt: {{ quote . }}
{{- end }}
{{- end }}
