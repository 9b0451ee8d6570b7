# Rendered from config/chart by hack/render.sh. Do not edit.
# Orphaning strips the owner from our pod. Any controller whose selector matches
# may then adopt it, and delete a real pod to keep its count.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: servicepods-orphaning
  labels:
    app.kubernetes.io/name: servicepods
    app.kubernetes.io/instance: "servicepods"
    app.kubernetes.io/version: "0.3.0"
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    objectSelector: {}
    resourceRules:
      # A deletecollection comes here once for each Service.
      - operations: [DELETE]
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
    - name: restricted
      expression: |-
        (oldObject.metadata.?annotations[?'servicepods.io/restricted'].orValue('false').trim().lowerAscii() != 'false')
  validations:
    # As in the API server, the options decide, and where they are silent, the finalizer.
    - expression: |-
        !(has(request.options.orphanDependents) ? request.options.orphanDependents == true :
          has(request.options.propagationPolicy) ? request.options.propagationPolicy == 'Orphan' :
          ('orphan' in oldObject.metadata.?finalizers.orValue([]))) ||
        authorizer.group('').resource('pods').namespace(request.namespace).check('delete').allowed()
      message: >-
        orphaning a restricted Service needs the right to delete pods in the namespace: delete it with
        --cascade=background (propagationPolicy Background), which deletes only the pods that servicepods created for it
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: servicepods-orphaning
  labels:
    app.kubernetes.io/name: servicepods
    app.kubernetes.io/instance: "servicepods"
    app.kubernetes.io/version: "0.3.0"
spec:
  policyName: servicepods-orphaning
  validationActions: [Deny]
