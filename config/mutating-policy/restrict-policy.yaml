# Rendered from config/chart by hack/render.sh. Do not edit.
# Adds servicepods.io/restricted where the webhook would, so that the guard has no
# ordinary write to refuse while servicepods is down.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata:
  name: servicepods-restrict
  labels:
    app.kubernetes.io/name: servicepods
    app.kubernetes.io/instance: "servicepods"
    app.kubernetes.io/version: "0.3.0"
spec:
  # The guard refuses whatever this misses.
  failurePolicy: Ignore
  reinvocationPolicy: IfNeeded
  matchConstraints:
    matchPolicy: Equivalent
    objectSelector: {}
    resourceRules:
      - operations: [CREATE, UPDATE]
        apiGroups: [""]
        apiVersions: [v1]
        resources: [services]
        scope: "*"
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","kube-public","kube-node-lease","cert-manager","servicepods-system"]
        - key: servicepods.io/enabled
          operator: NotIn
          values: ["false"]
  matchConditions:
    # The last case is kubectl replace, which drops every mark at once.
    - name: must-be-restricted
      expression: |-
        (oldObject == null || object.spec.?selector != oldObject.spec.?selector ||
          object.spec.type != oldObject.spec.type ||
          object.metadata.?labels[?'servicepods.io/enabled'] != oldObject.metadata.?labels[?'servicepods.io/enabled']) &&
        !authorizer.group('').resource('pods').namespace(request.namespace).check('delete').allowed() &&
        (!(object.metadata.?labels[?'servicepods.io/enabled'].orValue('') == 'false') &&
          (size((object.spec.?type.orValue('') == 'ExternalName' ? {} : object.spec.?selector.orValue({}))) > 0 ||
            object.metadata.?annotations[?'servicepods.io/original-selector'].orValue('') != '') &&
          (oldObject == null ||
            (oldObject.metadata.?labels[?'servicepods.io/enabled'].orValue('') == 'false') ||
            (object.spec.?type.orValue('') == 'ExternalName' ? {} : object.spec.?selector.orValue({})) !=
            (oldObject.spec.?type.orValue('') == 'ExternalName' ? {} : oldObject.spec.?selector.orValue({}))))
        ||
        oldObject != null &&
        !object.metadata.?annotations[?'servicepods.io/original-selector'].hasValue() &&
        (oldObject.metadata.?annotations[?'servicepods.io/restricted'].orValue('false').trim().lowerAscii() != 'false') &&
        request.userInfo.username != 'system:serviceaccount:servicepods-system:servicepods' &&
        (oldObject.metadata.?annotations[?'servicepods.io/original-selector'].hasValue() ||
          !authorizer.group('').resource('pods').namespace(request.namespace).check('delete').allowed())
  mutations:
    - patchType: ApplyConfiguration
      applyConfiguration:
        expression: "Object{metadata: Object.metadata{annotations: {'servicepods.io/restricted': 'true'}}}"
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: servicepods-restrict
  labels:
    app.kubernetes.io/name: servicepods
    app.kubernetes.io/instance: "servicepods"
    app.kubernetes.io/version: "0.3.0"
spec:
  policyName: servicepods-restrict
