{{- include "servicepods.values" . -}}
{{- if include "servicepods.guarded" . -}}
# Orphaning strips the owner from our pod. Any controller whose selector matches
# may then adopt it, and delete a real pod to keep its count.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ include "servicepods.fullname" . }}-orphaning
  labels:
    {{- include "servicepods.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    {{- include "servicepods.matchDefaults" . | nindent 4 }}
    resourceRules:
      # A deletecollection comes here once for each Service.
      - operations: [DELETE]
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
    - name: restricted
      expression: |-
        {{ include "servicepods.cel.restricted" "oldObject" }}
  validations:
    # As in the API server, the options decide, and where they are silent, the finalizer.
    - expression: |-
        !(has(request.options.orphanDependents) ? request.options.orphanDependents == true :
          has(request.options.propagationPolicy) ? request.options.propagationPolicy == 'Orphan' :
          {{ include "servicepods.cel.orphanFinalizer" "oldObject" }}) ||
        {{ include "servicepods.cel.may" "delete" }}
      message: >-
        orphaning a restricted Service needs the right to delete pods in the namespace: delete it with
        --cascade=background (propagationPolicy Background), which deletes only the pods that servicepods created for it
      reason: Forbidden
---
{{ include "servicepods.policyBinding" (dict "root" . "name" "orphaning" "action" "Deny") }}
{{- end }}
