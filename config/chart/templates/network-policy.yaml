{{- include "servicepods.values" . -}}
{{- if .Values.networkPolicy.enabled -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "servicepods.fullname" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "servicepods.labels" . | nindent 4 }}
spec:
  # The uninstall hook too: where all else is denied, it must reach the API server.
  podSelector:
    matchLabels:
      app.kubernetes.io/name: servicepods
      app.kubernetes.io/instance: {{ .Release.Name | quote }}
  policyTypes: [Ingress, Egress]
  # The probes need no rule, since a pod's own node can always reach it.
  ingress:
    - ports:
        - protocol: TCP
          port: {{ .Values.webhook.port }}
      {{- with .Values.networkPolicy.webhookFrom }}
      from:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    {{- if .Values.metrics.enabled }}
    - ports:
        - protocol: TCP
          port: {{ .Values.metrics.port }}
      {{- with .Values.networkPolicy.metricsFrom }}
      from:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    {{- end }}
    {{- if include "servicepods.scales" . }}
    - ports:
        - protocol: TCP
          port: {{ .Values.workloads.port }}
      {{- with .Values.networkPolicy.wakeFrom }}
      from:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    {{- end }}
  egress:
    {{- toYaml .Values.networkPolicy.egress | nindent 4 }}
{{- end }}
