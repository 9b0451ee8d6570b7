{{- include "servicepods.values" . -}}
{{- /*
Everything here is a hook, so these rights exist only while `helm uninstall` runs.
Under rbac.scope namespaces, its writes to pods and workloads come from the controller's
RoleBindings, which name this ServiceAccount too. A failed Job stays for its log, until the next attempt.
*/ -}}
{{- define "servicepods.hookMetadata" -}}
name: {{ include "servicepods.fullname" . }}-uninstall
labels:
  {{- include "servicepods.labels" . | nindent 2 }}
  app.kubernetes.io/component: uninstall
annotations:
  helm.sh/hook: pre-delete
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end -}}

{{- $name := include "servicepods.fullname" . -}}
{{- $everywhere := eq .Values.rbac.scope "cluster" -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  namespace: {{ .Release.Namespace | quote }}
  {{- include "servicepods.hookMetadata" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "servicepods.hookMetadata" . | nindent 2 }}
rules:
  # Find the admission objects by label, and delete ours alone.
  - apiGroups: [admissionregistration.k8s.io]
    resources: &admission
      - mutatingwebhookconfigurations
      - mutatingadmissionpolicies
      - mutatingadmissionpolicybindings
      - validatingadmissionpolicies
      - validatingadmissionpolicybindings
    verbs: [list]
  - apiGroups: [admissionregistration.k8s.io]
    resources: *admission
    resourceNames:
      - {{ $name }}
      {{- range include "servicepods.guardNames" . | fromJsonArray }}
      - {{ . }}
      {{- end }}
      - {{ $name }}-restrict
    verbs: [delete]
  # Take the marks and the condition off Services.
  - apiGroups: [""]
    resources: [services]
    verbs: [get, list, patch]
  - apiGroups: [""]
    resources: [services/status]
    verbs: [patch]
  # Delete the pods that servicepods created, take delete-after off the others,
  # and see the controller's own pods go.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list{{ if $everywhere }}, patch, delete{{ end }}]
  # Find the controller.
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [list]
  {{- if include "servicepods.scales" . }}
  # Wake what sleeps, name the workloads that stay at zero, and take our annotations off the others.
  - apiGroups: [apps]
    resources: [deployments, statefulsets]
    verbs: [list{{ if $everywhere }}, patch{{ end }}]
  - apiGroups: [batch]
    resources: [cronjobs]
    verbs: [list{{ if $everywhere }}, patch{{ end }}]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "servicepods.hookMetadata" . | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ $name }}-uninstall
subjects:
  - kind: ServiceAccount
    name: {{ $name }}-uninstall
    namespace: {{ .Release.Namespace | quote }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  namespace: {{ .Release.Namespace | quote }}
  {{- include "servicepods.hookMetadata" . | nindent 2 }}
rules:
  # Stop the controller.
  - apiGroups: [apps]
    resources: [deployments/scale]
    resourceNames: [{{ $name }}]
    verbs: [patch]
  # Remove what Helm does not know of: the Lease, and the Secrets that cert-manager wrote.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [servicepods]
    verbs: [get, delete]
  - apiGroups: [cert-manager.io]
    resources: [certificates]
    resourceNames: [{{ $name }}, {{ $name }}-ca]
    verbs: [get, delete]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [{{ $name }}-tls, {{ $name }}-ca]
    verbs: [get, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  namespace: {{ .Release.Namespace | quote }}
  {{- include "servicepods.hookMetadata" . | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ $name }}-uninstall
subjects:
  - kind: ServiceAccount
    name: {{ $name }}-uninstall
    namespace: {{ .Release.Namespace | quote }}
---
apiVersion: batch/v1
kind: Job
metadata:
  namespace: {{ .Release.Namespace | quote }}
  {{- include "servicepods.hookMetadata" . | nindent 2 }}
    helm.sh/hook-weight: "1"
spec:
  {{- if not (include "servicepods.knowsCluster" .) }}
  # Rendered by helm template. kubectl knows no hooks, and would uninstall as it
  # installs. Pass --no-hooks to leave this out.
  suspend: true
  {{- end }}
  backoffLimit: 2
  template:
    metadata:
      labels:
        {{- include "servicepods.labels" . | nindent 8 }}
        app.kubernetes.io/component: uninstall
    spec:
      restartPolicy: Never
      serviceAccountName: {{ $name }}-uninstall
      automountServiceAccountToken: true
      securityContext:
        {{- include "servicepods.podSecurity" . | nindent 8 }}
      {{- include "servicepods.podSpec" . | nindent 6 }}
      containers:
        - name: uninstall
          {{- include "servicepods.container" . | nindent 10 }}
          args:
            - uninstall
            - --yes
            - --namespace={{ .Release.Namespace }}
            {{- if .Values.uninstall.keepPods }}
            - --keep-pods
            {{- end }}
          {{- with .Values.resources }}
          resources:
            {{- toYaml . | nindent 12 }}
          {{- end }}
