{{- include "servicepods.values" . -}}
{{- if include "servicepods.scales" . -}}
{{- $name := include "servicepods.fullname" . -}}
# What the policies ScaleDown and OnDemand need. docs/security.md gives the reasons.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-workloads
  labels:
    {{- include "servicepods.labels" . | nindent 4 }}
rules:
  {{- if not (include "servicepods.confined" .) }}
  {{- include "servicepods.workloadRules" . | nindent 2 }}
  {{- end }}
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [list, watch]
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}-workloads
  labels:
    {{- include "servicepods.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ $name }}-workloads
subjects:
  - kind: ServiceAccount
    name: {{ $name }}
    namespace: {{ .Release.Namespace | quote }}
---
# Holders call this to wake a workload. Any replica can answer.
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}-wake
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "servicepods.labels" . | nindent 4 }}
    app.kubernetes.io/component: wake
spec:
  selector:
    {{- include "servicepods.selector" . | nindent 4 }}
  ports:
    # Every running holder has this number, so it does not follow workloads.port.
    - name: http
      port: 8082
      targetPort: wake
{{- end }}
