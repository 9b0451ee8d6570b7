{{/*
The name of the release's objects. It must stay a valid Service and Job name
with "-uninstall" appended, while a release name may hold dots, start with a
digit and be 53 characters long.
*/}}
{{- define "servicepods.fullname" -}}
{{- $name := .Release.Name | replace "." "-" -}}
{{- if not (regexMatch "^[a-z]" $name) -}}
{{- $name = printf "servicepods-%s" $name -}}
{{- else if not (contains "servicepods" $name) -}}
{{- $name = printf "%s-servicepods" $name -}}
{{- end -}}
{{- if gt (len $name) 53 -}}
{{- $name = printf "%s-%s" ($name | trunc 44 | trimAll "-") (sha256sum .Release.Name | trunc 8) -}}
{{- end -}}
{{- $name -}}
{{- end -}}

{{- define "servicepods.labels" -}}
app.kubernetes.io/name: servicepods
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/version: {{ .Chart.AppVersion | replace "+" "_" | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" | trunc 63 | trimAll "-._" }}
{{- end -}}

{{/* Selects the controller's pods, and not the uninstall hook's. */}}
{{- define "servicepods.selector" -}}
app.kubernetes.io/name: servicepods
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/component: controller
{{- end -}}

{{/* A JSON array, for admission's namespace selectors and the controller's flag alike. */}}
{{- define "servicepods.excludedNamespaces" -}}
{{- append (.Values.excludeNamespaces | default list) .Release.Namespace | uniq | toJson -}}
{{- end -}}

{{/* The regular expression of ParseDelay in internal/marks. Whatever it matches, CEL's duration() can read. */}}
{{- define "servicepods.delayForm" -}}
^(0|([0-9]{1,9}(\.[0-9]{1,9})?(ns|us|µs|ms|s)|[0-9]{1,5}(\.[0-9]{1,9})?(m|h)){1,6})$
{{- end -}}

{{/* For the controller's flag and the guard alike. */}}
{{- define "servicepods.deletionDelay" -}}
{{- $delay := .Values.deletionDelay | toString -}}
{{- if not (regexMatch (include "servicepods.delayForm" .) $delay) -}}
{{- fail (printf "deletionDelay: %q is not a duration such as 90s, 10m or 24h" $delay) -}}
{{- end -}}
{{- $delay -}}
{{- end -}}

{{/* The controller would not start with one outside this range. A template can add a duration only to a time. */}}
{{- define "servicepods.holdTimeout" -}}
{{- $timeout := .Values.workloads.holdTimeout | toString -}}
{{- $milliseconds := 0 -}}
{{- if regexMatch (include "servicepods.delayForm" .) $timeout -}}
{{- $milliseconds = (toDate "2006-01-02Z07:00" "1970-01-01Z" | dateModify $timeout).UnixMilli -}}
{{- end -}}
{{- if or (lt $milliseconds 1000) (gt $milliseconds 3600000) -}}
{{- fail (printf "workloads.holdTimeout: %q is not a duration from 1s to 1h, such as 90s or 2m" $timeout) -}}
{{- end -}}
{{- $timeout -}}
{{- end -}}

{{/* Whether the controller may patch workloads and listens for holders. A dry run only logs. */}}
{{- define "servicepods.scales" -}}
{{- if and .Values.workloads.enabled (not .Values.dryRun) }}true{{ end -}}
{{- end -}}

{{/* Whether writes to pods, workloads and slices need a RoleBinding. A dry run may write nothing anywhere. */}}
{{- define "servicepods.confined" -}}
{{- if and (eq .Values.rbac.scope "namespaces") (not .Values.dryRun) }}true{{ end -}}
{{- end -}}

{{/* These two are granted across the cluster or by RoleBindings, as rbac.scope says. */}}
{{- define "servicepods.podRules" -}}
- apiGroups: [""]
  resources: [pods]
  verbs: [create, patch, delete]
{{- end -}}

{{- define "servicepods.workloadRules" -}}
- apiGroups: [apps]
  resources: [deployments, statefulsets]
  verbs: [get, patch]
- apiGroups: [batch]
  resources: [cronjobs]
  verbs: [get, patch]
- apiGroups: [discovery.k8s.io]
  resources: [endpointslices]
  verbs: [create, update, delete]
{{- end -}}

{{/* A JSON array of the names that the guard's policies and their bindings share. */}}
{{- define "servicepods.guardNames" -}}
{{- $names := list -}}
{{- range list "services" "orphaning" "namespaces" "namespace-label" -}}
{{- $names = append $names (printf "%s-%s" (include "servicepods.fullname" $) .) -}}
{{- end -}}
{{- toJson $names -}}
{{- end -}}

{{/*
Whether .Capabilities lists a cluster's APIs. Helm and Argo CD list each kind of
the cluster, while a bare helm template lists only the built-in groups.
*/}}
{{- define "servicepods.knowsCluster" -}}
{{- if .Capabilities.APIVersions.Has "v1/Service" }}true{{ end -}}
{{- end -}}

{{- define "servicepods.image" -}}
{{- with .Values.image -}}
{{- if .digest -}}
{{ .repository }}@{{ .digest }}
{{- else -}}
{{ .repository }}:{{ .tag | default $.Chart.AppVersion }}
{{- end -}}
{{- end -}}
{{- end -}}

{{- define "servicepods.tlsSecret" -}}
{{- .Values.tls.existingSecret | default (printf "%s-tls" (include "servicepods.fullname" .)) -}}
{{- end -}}

{{/*
The bundle is injected from the serving certificate, not from the CA: that way
it always holds the signer of what is served, whatever has become of the CA
since, and the same holds for an Issuer that is not ours.
*/}}
{{- define "servicepods.caInjection" -}}
{{- if not (or .Values.tls.existingSecret .Values.tls.caBundle) -}}
cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/{{ include "servicepods.fullname" . }}
{{- end -}}
{{- end -}}

{{/* The CA bundle in base64, or nothing if cert-manager injects it. */}}
{{- define "servicepods.caBundle" -}}
{{- if .Values.tls.caBundle -}}
{{- .Values.tls.caBundle | b64enc -}}
{{- else if .Values.tls.existingSecret -}}
{{- $secret := lookup "v1" "Secret" .Release.Namespace .Values.tls.existingSecret -}}
{{- dig "data" "ca.crt" "" $secret | required (printf "Cannot read ca.crt from Secret %s/%s. Create the Secret with that key first, or pass the CA with --set-file tls.caBundle=ca.crt." .Release.Namespace .Values.tls.existingSecret) -}}
{{- end -}}
{{- end -}}

{{/* It names no user ID. The image has one, and OpenShift assigns its own and refuses any other. */}}
{{- define "servicepods.podSecurity" -}}
runAsNonRoot: true
seccompProfile:
  type: RuntimeDefault
{{- end -}}

{{/* What the pod specs of the controller and the uninstall hook share. */}}
{{- define "servicepods.podSpec" -}}
enableServiceLinks: false
nodeSelector:
  {{- merge (dict "kubernetes.io/os" "linux") (.Values.nodeSelector | default dict) | toYaml | nindent 2 }}
{{- range $key := list "imagePullSecrets" "tolerations" "affinity" "priorityClassName" }}
{{- with get $.Values $key }}
{{ dict $key . | toYaml }}
{{- end }}
{{- end }}
{{- end -}}

{{- define "servicepods.container" -}}
image: {{ include "servicepods.image" . | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
{{- end -}}
