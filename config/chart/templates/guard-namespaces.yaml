{{- include "servicepods.values" . -}}
{{- if include "servicepods.guarded" . -}}
{{ include "servicepods.guard.namespaces" . | include "servicepods.untypedVariables" }}
{{- end }}

{{- define "servicepods.guard.namespaces" -}}
# A Namespace's policies and label reach every Service in it.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ include "servicepods.fullname" . }}-namespaces
  labels:
    {{- include "servicepods.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    {{- include "servicepods.matchDefaults" . | nindent 4 }}
    resourceRules:
      - operations: [CREATE, UPDATE]
        apiGroups: [""]
        apiVersions: [v1]
        resources: [namespaces, namespaces/status, namespaces/finalize]
        scope: "*"
    namespaceSelector:
      matchExpressions:
        {{- include "servicepods.coveredNamespaces" . | nindent 8 }}
  {{- with include "servicepods.coveredCondition" (list . "object.metadata.name") }}
  matchConditions:
    {{- . | nindent 4 }}
  {{- end }}
  variables:
    {{- include "servicepods.policyConstants" . | nindent 4 }}
    - name: new
      expression: object.metadata.?annotations.orValue({})
    - name: old
      expression: "oldObject == null ? {} : oldObject.metadata.?annotations.orValue({})"
    - name: inherited
      expression: "dyn({})"
    - name: sleeps
      expression: |-
        {{- include "servicepods.cel.sleeps" "variables.new" | nindent 8 }}
    - name: oldDelay
      expression: variables.old[?'servicepods.io/deletion-delay'].orValue(variables.defaultDelay).trim()
    - name: mayDeletePods
      expression: authorizer.group('').resource('pods').namespace(object.metadata.name).check('delete').allowed()
    - name: mayScale
      expression: |-
        {{- include "servicepods.cel.mayScale" "object.metadata.name" | nindent 8 }}
  validations:
    {{- include "servicepods.policyValidations" . | nindent 4 }}
    # It opts in every Service at once, and none of them can be marked restricted.
    - expression: |-
        oldObject == null ||
        !{{ include "servicepods.cel.optedOut" "oldObject" }} ||
        {{ include "servicepods.cel.optedOut" "object" }} ||
        variables.mayDeletePods
      message: opting a namespace back in to servicepods needs the right to delete pods in it
      reason: Forbidden
    # The same. A new Namespace has no Service yet.
    - expression: |-
        !variables.optIn || oldObject == null ||
        {{ include "servicepods.cel.joined" "oldObject" }} ||
        !{{ include "servicepods.cel.joined" "object" }} ||
        variables.mayDeletePods
      message: labelling an existing namespace servicepods.io/enabled=true needs the right to delete pods in it
      reason: Forbidden
    - expression: |-
        !('servicepods.io/sleep-after' in variables.new) ||
        variables.new[?'servicepods.io/sleep-after'] == variables.old[?'servicepods.io/sleep-after'] ||
        variables.sleeps
      message: servicepods.io/sleep-after must be a duration of 10s or more, such as 30m or 2h
      reason: Invalid
    - expression: |-
        !('servicepods.io/sleep-after' in variables.new) ||
        variables.new[?'servicepods.io/sleep-after'] == variables.old[?'servicepods.io/sleep-after'] ||
        variables.mayScale && authorizer.group('batch').resource('cronjobs').namespace(object.metadata.name).check('patch').allowed()
      message: setting or changing servicepods.io/sleep-after needs the right to scale workloads and patch CronJobs in the namespace (patch on deployments/scale, statefulsets/scale and cronjobs)
      reason: Forbidden
---
{{ include "servicepods.policyBinding" (dict "root" . "name" "namespaces" "action" "Deny") }}
---
# Only warns. For a Service, the webhook says the same.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ include "servicepods.fullname" . }}-namespace-label
  labels:
    {{- include "servicepods.labels" . | nindent 4 }}
spec:
  failurePolicy: Ignore
  matchConstraints:
    {{- include "servicepods.matchDefaults" . | nindent 4 }}
    resourceRules:
      - operations: [CREATE, UPDATE]
        apiGroups: [""]
        apiVersions: [v1]
        resources: [namespaces]
        scope: "*"
    namespaceSelector: {}
  variables:
    # It must equal the controller's --opt-in. It is first, for a kustomize patch to find.
    - name: optIn
      expression: "{{ .Values.optIn | default false }}"
    - name: mistakenLabels
      expression: |-
        object.metadata.?labels.orValue({}).filter(key,
          (oldObject == null || !oldObject.metadata.?labels[?key].hasValue()) &&
          {{- include "servicepods.cel.mistaken" (list "enabled") | nindent 10 }})
    - name: mistakenAnnotations
      expression: |-
        object.metadata.?annotations.orValue({}).filter(key,
          (oldObject == null || !oldObject.metadata.?annotations[?key].hasValue()) &&
          {{- include "servicepods.cel.mistaken" (list "creation-policy" "deletion-policy" "deletion-delay" "sleep-after" "wake-ignore") | nindent 10 }})
    - name: advice
      expression: |-
        ' has no effect on a Namespace, which takes the label servicepods.io/enabled and the annotations ' +
        'servicepods.io/creation-policy, servicepods.io/deletion-policy, servicepods.io/deletion-delay, servicepods.io/sleep-after and servicepods.io/wake-ignore. ' +
        'servicepods.io/image, servicepods.io/pod-template and servicepods.io/restricted annotate a Service, servicepods.io/keep a pod, ' +
        'and servicepods.io/wake-replicas a workload'
  validations:
    - expression: |-
        variables.optIn || {{ include "servicepods.cel.optedOut" "object" }} ||
        {{ include "servicepods.cel.enabled" "object" }}.orValue('true').lowerAscii() == 'true'
      message: the label servicepods.io/enabled does not opt out unless its value is exactly "false"
    - expression: |-
        !variables.optIn || {{ include "servicepods.cel.enabled" "object" }}.orValue('true') in ['true', 'false']
      message: the label servicepods.io/enabled does not opt in unless its value is exactly "true"
    - expression: size(variables.mistakenLabels) == 0
      messageExpression: "'label ' + variables.mistakenLabels.join(', ') + variables.advice"
    - expression: size(variables.mistakenAnnotations) == 0
      messageExpression: "'annotation ' + variables.mistakenAnnotations.join(', ') + variables.advice"
---
{{ include "servicepods.policyBinding" (dict "root" . "name" "namespace-label" "action" "Warn") }}
{{- end }}
