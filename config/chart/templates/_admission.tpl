{{/*
CEL fragments for the webhook's match conditions and the admission policies.
Each takes the name of a Service variable, "object" or "oldObject". They must
agree with internal/marks and with Admit in internal/plan.
*/}}

{{/* The selector that counts: an ExternalName's is empty. */}}
{{- define "servicepods.cel.selector" -}}
({{ . }}.spec.?type.orValue('') == 'ExternalName' ? {} : {{ . }}.spec.?selector.orValue({}))
{{- end -}}

{{/* The annotation, as an optional. */}}
{{- define "servicepods.cel.original" -}}
{{ . }}.metadata.?annotations[?'servicepods.io/original-selector']
{{- end -}}

{{/* The label, as an optional. */}}
{{- define "servicepods.cel.enabled" -}}
{{ . }}.metadata.?labels[?'servicepods.io/enabled']
{{- end -}}

{{- define "servicepods.cel.optedOut" -}}
({{ include "servicepods.cel.enabled" . }}.orValue('') == 'false')
{{- end -}}

{{/* For a Namespace, under optIn. */}}
{{- define "servicepods.cel.joined" -}}
({{ include "servicepods.cel.enabled" . }}.orValue('') == 'true')
{{- end -}}

{{- define "servicepods.cel.restricted" -}}
({{ . }}.metadata.?annotations[?'servicepods.io/restricted'].orValue('false').trim().lowerAscii() != 'false')
{{- end -}}

{{- define "servicepods.cel.finalizer" -}}
('servicepods.io/delete-pods' in {{ . }}.metadata.?finalizers.orValue([]))
{{- end -}}

{{- define "servicepods.cel.orphanFinalizer" -}}
('orphan' in {{ . }}.metadata.?finalizers.orValue([]))
{{- end -}}

{{/*
The most pairs of original-selector that are compared each with each. The cost of
that is quadratic, and the API server gives up on it short of 1,000.
*/}}
{{- define "servicepods.cel.shortSelector" -}}100{{- end -}}

{{/*
Whether the variable "key" may be a misspelling of one of ours. CEL has no edit
distance, so this passes all that Misspellings in internal/marks finds, and little
else. Two edits leave two of the pieces serv-ice-pod-sio whole. The first line is
for three whole pieces, and the second for two, which leaves no edit for the name.
*/}}
{{- define "servicepods.cel.resemblesOurs" -}}
key.lowerAscii().findAll('[a-z0-9]+').join('').matches('
{{- "^(.{2,6}icepodsio|serv.{1,5}podsio|service.{1,5}sio|servicepod)" -}}
{{- "|^(service(p.{3,7}|.{0,2}od.{2,4})|serv.{2,4}pod.{2,4}|serv.{4,8}sio|.{3,5}ice(pod.{2,4}|.{2,4}sio)|.{5,9}podsio)" -}}
(enabled|creationpolicy|deletionpolicy|deletiondelay|image|podtemplate|restricted|keep|wakereplicas|wakeignore|sleepafter)$')
{{- end -}}

{{/* Whether the variable "key" is a mistake. It takes the names of the keys of ours that belong there. */}}
{{- define "servicepods.cel.mistaken" -}}
!(key in ['servicepods.io/{{ join "', 'servicepods.io/" . }}']) &&
{{ include "servicepods.cel.resemblesOurs" "" }}
{{- end -}}

{{/*
Whether a Service has a key that the webhook would warn of. It takes whether the write
is an update, which is warned only of the keys that it brings in.
*/}}
{{- define "servicepods.cel.bringsMistake" -}}
{{- range $field, $ours := dict "labels" (list "enabled") "annotations" (list "creation-policy" "deletion-policy" "deletion-delay" "image" "pod-template" "restricted" "wake-ignore") -}}
{{- if eq $field "labels" }} ||
{{ end -}}
has(object.metadata.{{ $field }}) && object.metadata.{{ $field }}.exists(key,
  {{- if $ }}
  !oldObject.metadata.?{{ $field }}[?key].hasValue() &&
  {{- end }}
  {{- include "servicepods.cel.mistaken" $ours | nindent 2 }})
{{- end -}}
{{- end -}}

{{/* Whether the requester may use the given verb on the pods of the request's namespace. */}}
{{- define "servicepods.cel.may" -}}
authorizer.group('').resource('pods').namespace(request.namespace).check('{{ . }}').allowed()
{{- end -}}

{{/* Whether the requester may scale both kinds of workload. It takes the CEL for the namespace's name. */}}
{{- define "servicepods.cel.mayScale" -}}
authorizer.group('apps').resource('deployments').subresource('scale').namespace({{ . }}).check('patch').allowed() &&
authorizer.group('apps').resource('statefulsets').subresource('scale').namespace({{ . }}).check('patch').allowed()
{{- end -}}

{{/* Whether a Namespace has a valid sleep-after. It takes the CEL for its annotations. */}}
{{- define "servicepods.cel.sleeps" -}}
[{{ . }}[?'servicepods.io/sleep-after'].orValue('').trim()].all(period,
  period.matches(r'{{ include "servicepods.delayForm" . }}') && duration(period) >= duration('10s'))
{{- end -}}

{{/* How a refusal names the right to scale. */}}
{{- define "servicepods.rightToScale" -}}
needs the right to scale workloads in the namespace (patch on deployments/scale and statefulsets/scale)
{{- end -}}

{{/* A quick test that is true of every update that changes the selector or opts in. */}}
{{- define "servicepods.cel.retargeted" -}}
object.spec.?selector != oldObject.spec.?selector ||
object.spec.type != oldObject.spec.type ||
{{ include "servicepods.cel.enabled" "object" }} != {{ include "servicepods.cel.enabled" "oldObject" }}
{{- end -}}

{{/* Whether a create or an update chooses which pods the Service's deletion will reach. */}}
{{- define "servicepods.cel.tiesPods" -}}
(!{{ include "servicepods.cel.optedOut" "object" }} &&
  (size({{ include "servicepods.cel.selector" "object" }}) > 0 ||
    {{ include "servicepods.cel.original" "object" }}.orValue('') != '') &&
  (oldObject == null ||
    {{ include "servicepods.cel.optedOut" "oldObject" }} ||
    {{ include "servicepods.cel.selector" "object" }} !=
    {{ include "servicepods.cel.selector" "oldObject" }}))
{{- end -}}

{{/* The reconciler's writes set the marks, and must not wait on the webhook. */}}
{{- define "servicepods.cel.notReconciler" -}}
request.userInfo.username != 'system:serviceaccount:{{ .Release.Namespace }}:{{ include "servicepods.fullname" . }}'
{{- end -}}

{{/*
The API server's defaults. These and each rule's scope are written out: inside a
field that an apply replaces whole, a default that is left out counts as drift.
*/}}
{{- define "servicepods.matchDefaults" -}}
matchPolicy: Equivalent
objectSelector: {}
{{- end -}}

{{/* A dry run injects no restriction, so a guard that demands one would refuse ordinary writes. */}}
{{- define "servicepods.guarded" -}}
{{- if and .Values.guard.enabled (not .Values.dryRun) }}true{{ end -}}
{{- end -}}

{{/*
Rewrites policies so that they read their variables without a type. An older API server
keeps the types of all policies' variables in one map with no lock, and crashes if a
request looks one up while any policy is compiled: kubernetes/kubernetes#135757.
*/}}
{{- define "servicepods.untypedVariables" -}}
{{ regexReplaceAll `\bvariables\.(\w)` . "dyn(variables).${1}" }}
{{- end -}}

{{/* The controller's flags, as the first variables of a policy. */}}
{{- define "servicepods.policyConstants" -}}
# These four must equal the controller's --deletion-delay, --opt-in, --creation-policy
# and --deletion-policy. They are first, for a kustomize patch to find.
- name: defaultDelay
  expression: "'{{ include "servicepods.deletionDelay" . }}'"
- name: optIn
  expression: "{{ .Values.optIn | default false }}"
- name: defaultCreationPolicy
  expression: "'{{ .Values.creationPolicy }}'"
- name: defaultDeletionPolicy
  expression: "'{{ .Values.deletionPolicy }}'"
# The value of each policy that scales workloads.
- name: scaling
  expression: "{'servicepods.io/creation-policy': 'ondemand', 'servicepods.io/deletion-policy': 'scaledown'}"
- name: defaults
  expression: "{'servicepods.io/creation-policy': variables.defaultCreationPolicy, 'servicepods.io/deletion-policy': variables.defaultDeletionPolicy}"
{{- end -}}

{{/*
Validations of the policies and the delay, for Services and Namespaces alike. Beside
the constants, they read the variables "new" and "old" (the annotations), "inherited"
(those of a Service's Namespace), "oldDelay" (the one in force before the write,
inherited or not), "sleeps" (whether the Namespace has a valid sleep-after), "mayDeletePods"
and "mayScale".
*/}}
{{- define "servicepods.policyValidations" -}}
{{- range $key, $valid := dict "creation-policy" (list "Never" "IfNoWorkload" "IfNoPods" "IfNoneReady" "OnDemand") "deletion-policy" (list "Created" "Unowned" "ScaleDown" "All") -}}
- expression: |-
    !('servicepods.io/{{ $key }}' in variables.new) ||
    variables.new[?'servicepods.io/{{ $key }}'] == variables.old[?'servicepods.io/{{ $key }}'] ||
    variables.new['servicepods.io/{{ $key }}'].trim().lowerAscii() in {{ toJson $valid | lower | replace "\"" "'" | replace "," ", " }}
  message: servicepods.io/{{ $key }} must be one of {{ join ", " $valid }}
  reason: Invalid
{{ end -}}
# Removing the annotation counts: what is inherited in its place may reach further.
- expression: |-
    variables.new[?'servicepods.io/deletion-policy'].optMap(policy, policy.trim().lowerAscii()) in [
      variables.old[?'servicepods.io/deletion-policy'].optMap(policy, policy.trim().lowerAscii()),
      optional.of('created')
    ] || variables.mayDeletePods
  message: changing servicepods.io/deletion-policy to anything but Created needs the right to delete pods in the namespace
  reason: Forbidden
- expression: |-
    !('servicepods.io/deletion-delay' in variables.new) ||
    variables.new[?'servicepods.io/deletion-delay'] == variables.old[?'servicepods.io/deletion-delay'] ||
    variables.new['servicepods.io/deletion-delay'].trim().matches(r'{{ include "servicepods.delayForm" . }}')
  message: servicepods.io/deletion-delay must be a duration such as 90s, 10m or 24h
  reason: Invalid
# An invalid delay deletes nothing, so it is longer than any other.
- expression: |-
    variables.new[?'servicepods.io/deletion-delay'] == variables.old[?'servicepods.io/deletion-delay'] ||
    'servicepods.io/deletion-delay' in variables.new && [variables.new['servicepods.io/deletion-delay'].trim()].all(delay,
      !delay.matches(r'{{ include "servicepods.delayForm" . }}') ||
      variables.oldDelay.matches(r'{{ include "servicepods.delayForm" . }}') &&
      duration(delay) >= duration(variables.oldDelay)) ||
    variables.mayDeletePods
  message: >-
    shortening or removing servicepods.io/deletion-delay, or setting it below the delay that is
    inherited, needs the right to delete pods in the namespace
  reason: Forbidden
# These hold without workloads.enabled too: what is set now takes effect when that is turned on.
- expression: |-
    variables.scaling.all(key,
      variables.new[?key].orValue('').trim().lowerAscii() != variables.scaling[key] ||
      variables.old[?key].orValue('').trim().lowerAscii() == variables.scaling[key]) ||
    variables.mayScale
  message: setting the policy OnDemand or ScaleDown {{ include "servicepods.rightToScale" . }}
  reason: Forbidden
- expression: |-
    variables.scaling.all(key,
      key in variables.new || !(key in variables.old) ||
      variables.inherited[?key].orValue(
        variables.sleeps && key == 'servicepods.io/creation-policy' ? 'OnDemand' : variables.defaults[key]).trim().lowerAscii() != variables.scaling[key]) ||
    variables.mayScale
  message: removing a policy where OnDemand or ScaleDown would be inherited {{ include "servicepods.rightToScale" . }}
  reason: Forbidden
- expression: variables.new[?'servicepods.io/wake-ignore'] == variables.old[?'servicepods.io/wake-ignore'] || variables.mayScale
  message: setting, changing or removing servicepods.io/wake-ignore {{ include "servicepods.rightToScale" . }}
  reason: Forbidden
{{- end -}}

{{/* The binding of the ValidatingAdmissionPolicy <fullname>-<name>. */}}
{{- define "servicepods.policyBinding" -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ include "servicepods.fullname" .root }}-{{ .name }}
  labels:
    {{- include "servicepods.labels" .root | nindent 4 }}
spec:
  policyName: {{ include "servicepods.fullname" .root }}-{{ .name }}
  validationActions: [{{ .action }}]
{{- end -}}
