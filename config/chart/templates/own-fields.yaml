{{- include "servicepods.values" . -}}
{{- if eq .Values.rbac.scope "namespaces" -}}
{{- $name := include "servicepods.fullname" . -}}
{{- $account := printf "system:serviceaccount:%s:%s" .Release.Namespace $name -}}
# RBAC cannot limit a patch to some fields. A Service's spec, or the addresses in its status, could
# take traffic from any namespace. An owner that does not exist would have the Service deleted,
# a label could hide it from kube-proxy, and an annotation could make its load balancer public.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}-own-fields
  labels:
    {{- include "servicepods.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    {{- include "servicepods.matchDefaults" . | nindent 4 }}
    # Every namespace: the right to patch knows no exclusions.
    namespaceSelector: {}
    resourceRules:
      - operations: [UPDATE]
        apiGroups: [""]
        apiVersions: [v1]
        resources: [services, services/status]
        scope: "*"
  matchConditions:
    - name: servicepods-writes
      expression: request.userInfo.username in ['{{ $account }}', '{{ $account }}-uninstall']
  validations:
    # Another webhook may stamp a label or an annotation on every update. That must not keep
    # us from releasing a Service, so those two are not compared once it is being deleted.
    - expression: |-
        object.spec == oldObject.spec &&
        object.?status.?loadBalancer == oldObject.?status.?loadBalancer &&
        object.?status.?conditions.orValue([]).filter(c, !c.type.startsWith('servicepods.io/')) ==
          oldObject.?status.?conditions.orValue([]).filter(c, !c.type.startsWith('servicepods.io/')) &&
        object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences &&
        sets.equivalent(
          object.metadata.?finalizers.orValue([]) + ['servicepods.io/delete-pods'],
          oldObject.metadata.?finalizers.orValue([]) + ['servicepods.io/delete-pods']) &&
        (has(oldObject.metadata.deletionTimestamp) ||
          object.metadata.?labels == oldObject.metadata.?labels &&
          [object, oldObject].all(service, service.metadata.?annotations.orValue({}).all(key,
            key in ['servicepods.io/original-selector', 'servicepods.io/restricted', 'servicepods.io/sweep-cutoff'] ||
            object.metadata.?annotations[?key] == oldObject.metadata.?annotations[?key])))
      message: >-
        servicepods may change only its own finalizer, annotations and conditions on a Service;
        if another webhook adds to its writes, exempt servicepods from that
      reason: Forbidden
---
{{ include "servicepods.policyBinding" (dict "root" . "name" "own-fields" "action" "Deny") }}
{{- end }}
