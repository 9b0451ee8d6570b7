{{/* These two take a list of the top context and a component's name. */}}
{{- define "shop.labels" -}}
{app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}, app.kubernetes.io/component: {{ last . }}}
{{- end }}

{{- define "shop.metadata" -}}
name: {{ (first .).Release.Name }}-{{ last . }}
labels: {{ include "shop.labels" . }}
{{- end }}

{{/* 999 is the user of the PostgreSQL and Redis images. The others run as anyone. */}}
{{- define "shop.pod" -}}
automountServiceAccountToken: false
securityContext:
  runAsNonRoot: true
  runAsUser: 999
  runAsGroup: 999
  fsGroup: 999
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
{{- end }}

{{- define "shop.container" -}}
resources:
  requests: {cpu: 10m, memory: 32Mi}
securityContext:
  allowPrivilegeEscalation: false
  capabilities: {drop: [ALL]}
{{- end }}

{{/* Proxies go on sending to a pod for a moment after it is told to stop. */}}
{{- define "shop.preStop" -}}
lifecycle:
  preStop:
    exec: {command: [sleep, "3"]}
{{- end }}
