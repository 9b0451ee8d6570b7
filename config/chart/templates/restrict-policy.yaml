{{- include "servicepods.values" . -}}
{{- /* Away from a cluster, the version decides. */ -}}
{{- $served := .Capabilities.APIVersions.Has "admissionregistration.k8s.io/v1/MutatingAdmissionPolicy" -}}
{{- if not (or $served (include "servicepods.knowsCluster" .)) -}}
{{- $served = semverCompare ">=1.36.0-0" .Capabilities.KubeVersion.Version -}}
{{- end -}}
{{- if and (include "servicepods.guarded" .) $served -}}
# Adds servicepods.io/restricted where the webhook would, so that the guard has no
# ordinary write to refuse while servicepods is down.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata:
  name: {{ include "servicepods.fullname" . }}-restrict
  labels:
    {{- include "servicepods.labels" . | nindent 4 }}
spec:
  # The guard refuses whatever this misses.
  failurePolicy: Ignore
  reinvocationPolicy: IfNeeded
  matchConstraints:
    {{- include "servicepods.matchDefaults" . | nindent 4 }}
    resourceRules:
      - operations: [CREATE, UPDATE]
        apiGroups: [""]
        apiVersions: [v1]
        resources: [services]
        scope: "*"
    namespaceSelector:
      matchExpressions:
        {{- include "servicepods.enrolledNamespaces" . | nindent 8 }}
  matchConditions:
    {{- with include "servicepods.coveredCondition" (list . "request.namespace") }}
    {{- . | nindent 4 }}
    {{- end }}
    # The last case is kubectl replace, which drops every mark at once.
    - name: must-be-restricted
      expression: |-
        (oldObject == null || {{ include "servicepods.cel.retargeted" "" | indent 10 | trim }}) &&
        !{{ include "servicepods.cel.may" "delete" }} &&
        {{ include "servicepods.cel.tiesPods" "" | indent 8 | trim }}
        ||
        oldObject != null &&
        !{{ include "servicepods.cel.original" "object" }}.hasValue() &&
        {{ include "servicepods.cel.restricted" "oldObject" }} &&
        {{ include "servicepods.cel.notReconciler" . }} &&
        ({{ include "servicepods.cel.original" "oldObject" }}.hasValue() ||
          !{{ include "servicepods.cel.may" "delete" }})
  mutations:
    - patchType: ApplyConfiguration
      applyConfiguration:
        expression: "Object{metadata: Object.metadata{annotations: {'servicepods.io/restricted': 'true'}}}"
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: {{ include "servicepods.fullname" . }}-restrict
  labels:
    {{- include "servicepods.labels" . | nindent 4 }}
spec:
  policyName: {{ include "servicepods.fullname" . }}-restrict
{{- end }}
