{{- include "servicepods.values" . -}}
{{- if include "servicepods.confined" . -}}
{{- $name := include "servicepods.fullname" . -}}
# What the controller may do in a namespace that has a RoleBinding of the same name.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-writer
  labels:
    {{- include "servicepods.labels" . | nindent 4 }}
rules:
  {{- include "servicepods.podRules" . | nindent 2 }}
  {{- if include "servicepods.scales" . }}
  {{- include "servicepods.workloadRules" . | nindent 2 }}
  {{- end }}
{{- range include "servicepods.boundNamespaces" . | fromJsonArray }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}-writer
  namespace: {{ . | quote }}
  labels:
    {{- include "servicepods.labels" $ | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ $name }}-writer
subjects:
  - kind: ServiceAccount
    name: {{ $name }}
    namespace: {{ $.Release.Namespace | quote }}
  # It exists only while helm uninstall runs.
  - kind: ServiceAccount
    name: {{ $name }}-uninstall
    namespace: {{ $.Release.Namespace | quote }}
{{- end }}
{{- end }}
