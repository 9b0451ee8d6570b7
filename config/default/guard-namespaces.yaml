# Rendered from config/chart by hack/render.sh. Do not edit.
# A Namespace's policies and label reach every Service in it.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: servicepods-namespaces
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
      - operations: [CREATE, UPDATE]
        apiGroups: [""]
        apiVersions: [v1]
        resources: [namespaces, namespaces/status, namespaces/finalize]
        scope: "*"
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","kube-public","kube-node-lease","cert-manager","servicepods-system"]
  variables:
    # These four must equal the controller's --deletion-delay, --opt-in, --creation-policy
    # and --deletion-policy. They are first, for a kustomize patch to find.
    - name: defaultDelay
      expression: "'1m'"
    - name: optIn
      expression: "false"
    - name: defaultCreationPolicy
      expression: "'IfNoWorkload'"
    - name: defaultDeletionPolicy
      expression: "'Unowned'"
    # The value of each policy that scales workloads.
    - name: scaling
      expression: "{'servicepods.io/creation-policy': 'ondemand', 'servicepods.io/deletion-policy': 'scaledown'}"
    - name: defaults
      expression: "{'servicepods.io/creation-policy': dyn(variables).defaultCreationPolicy, 'servicepods.io/deletion-policy': dyn(variables).defaultDeletionPolicy}"
    - name: new
      expression: object.metadata.?annotations.orValue({})
    - name: old
      expression: "oldObject == null ? {} : oldObject.metadata.?annotations.orValue({})"
    - name: inherited
      expression: "dyn({})"
    - name: sleeps
      expression: |-
        [dyn(variables).new[?'servicepods.io/sleep-after'].orValue('').trim()].all(period,
          period.matches(r'^(0|([0-9]{1,9}(\.[0-9]{1,9})?(ns|us|µs|ms|s)|[0-9]{1,5}(\.[0-9]{1,9})?(m|h)){1,6})$') && duration(period) >= duration('10s'))
    - name: oldDelay
      expression: dyn(variables).old[?'servicepods.io/deletion-delay'].orValue(dyn(variables).defaultDelay).trim()
    - name: mayDeletePods
      expression: authorizer.group('').resource('pods').namespace(object.metadata.name).check('delete').allowed()
    - name: mayScale
      expression: |-
        authorizer.group('apps').resource('deployments').subresource('scale').namespace(object.metadata.name).check('patch').allowed() &&
        authorizer.group('apps').resource('statefulsets').subresource('scale').namespace(object.metadata.name).check('patch').allowed()
  validations:
    - expression: |-
        !('servicepods.io/creation-policy' in dyn(variables).new) ||
        dyn(variables).new[?'servicepods.io/creation-policy'] == dyn(variables).old[?'servicepods.io/creation-policy'] ||
        dyn(variables).new['servicepods.io/creation-policy'].trim().lowerAscii() in ['never', 'ifnoworkload', 'ifnopods', 'ifnoneready', 'ondemand']
      message: servicepods.io/creation-policy must be one of Never, IfNoWorkload, IfNoPods, IfNoneReady, OnDemand
      reason: Invalid
    - expression: |-
        !('servicepods.io/deletion-policy' in dyn(variables).new) ||
        dyn(variables).new[?'servicepods.io/deletion-policy'] == dyn(variables).old[?'servicepods.io/deletion-policy'] ||
        dyn(variables).new['servicepods.io/deletion-policy'].trim().lowerAscii() in ['created', 'unowned', 'scaledown', 'all']
      message: servicepods.io/deletion-policy must be one of Created, Unowned, ScaleDown, All
      reason: Invalid
    # Removing the annotation counts: what is inherited in its place may reach further.
    - expression: |-
        dyn(variables).new[?'servicepods.io/deletion-policy'].optMap(policy, policy.trim().lowerAscii()) in [
          dyn(variables).old[?'servicepods.io/deletion-policy'].optMap(policy, policy.trim().lowerAscii()),
          optional.of('created')
        ] || dyn(variables).mayDeletePods
      message: changing servicepods.io/deletion-policy to anything but Created needs the right to delete pods in the namespace
      reason: Forbidden
    - expression: |-
        !('servicepods.io/deletion-delay' in dyn(variables).new) ||
        dyn(variables).new[?'servicepods.io/deletion-delay'] == dyn(variables).old[?'servicepods.io/deletion-delay'] ||
        dyn(variables).new['servicepods.io/deletion-delay'].trim().matches(r'^(0|([0-9]{1,9}(\.[0-9]{1,9})?(ns|us|µs|ms|s)|[0-9]{1,5}(\.[0-9]{1,9})?(m|h)){1,6})$')
      message: servicepods.io/deletion-delay must be a duration such as 90s, 10m or 24h
      reason: Invalid
    # An invalid delay deletes nothing, so it is longer than any other.
    - expression: |-
        dyn(variables).new[?'servicepods.io/deletion-delay'] == dyn(variables).old[?'servicepods.io/deletion-delay'] ||
        'servicepods.io/deletion-delay' in dyn(variables).new && [dyn(variables).new['servicepods.io/deletion-delay'].trim()].all(delay,
          !delay.matches(r'^(0|([0-9]{1,9}(\.[0-9]{1,9})?(ns|us|µs|ms|s)|[0-9]{1,5}(\.[0-9]{1,9})?(m|h)){1,6})$') ||
          dyn(variables).oldDelay.matches(r'^(0|([0-9]{1,9}(\.[0-9]{1,9})?(ns|us|µs|ms|s)|[0-9]{1,5}(\.[0-9]{1,9})?(m|h)){1,6})$') &&
          duration(delay) >= duration(dyn(variables).oldDelay)) ||
        dyn(variables).mayDeletePods
      message: >-
        shortening or removing servicepods.io/deletion-delay, or setting it below the delay that is
        inherited, needs the right to delete pods in the namespace
      reason: Forbidden
    # These hold without workloads.enabled too: what is set now takes effect when that is turned on.
    - expression: |-
        dyn(variables).scaling.all(key,
          dyn(variables).new[?key].orValue('').trim().lowerAscii() != dyn(variables).scaling[key] ||
          dyn(variables).old[?key].orValue('').trim().lowerAscii() == dyn(variables).scaling[key]) ||
        dyn(variables).mayScale
      message: setting the policy OnDemand or ScaleDown needs the right to scale workloads in the namespace (patch on deployments/scale and statefulsets/scale)
      reason: Forbidden
    - expression: |-
        dyn(variables).scaling.all(key,
          key in dyn(variables).new || !(key in dyn(variables).old) ||
          dyn(variables).inherited[?key].orValue(
            dyn(variables).sleeps && key == 'servicepods.io/creation-policy' ? 'OnDemand' : dyn(variables).defaults[key]).trim().lowerAscii() != dyn(variables).scaling[key]) ||
        dyn(variables).mayScale
      message: removing a policy where OnDemand or ScaleDown would be inherited needs the right to scale workloads in the namespace (patch on deployments/scale and statefulsets/scale)
      reason: Forbidden
    - expression: dyn(variables).new[?'servicepods.io/wake-ignore'] == dyn(variables).old[?'servicepods.io/wake-ignore'] || dyn(variables).mayScale
      message: setting, changing or removing servicepods.io/wake-ignore needs the right to scale workloads in the namespace (patch on deployments/scale and statefulsets/scale)
      reason: Forbidden
    # It opts in every Service at once, and none of them can be marked restricted.
    - expression: |-
        oldObject == null ||
        !(oldObject.metadata.?labels[?'servicepods.io/enabled'].orValue('') == 'false') ||
        (object.metadata.?labels[?'servicepods.io/enabled'].orValue('') == 'false') ||
        dyn(variables).mayDeletePods
      message: opting a namespace back in to servicepods needs the right to delete pods in it
      reason: Forbidden
    # The same. A new Namespace has no Service yet.
    - expression: |-
        !dyn(variables).optIn || oldObject == null ||
        (oldObject.metadata.?labels[?'servicepods.io/enabled'].orValue('') == 'true') ||
        !(object.metadata.?labels[?'servicepods.io/enabled'].orValue('') == 'true') ||
        dyn(variables).mayDeletePods
      message: labelling an existing namespace servicepods.io/enabled=true needs the right to delete pods in it
      reason: Forbidden
    - expression: |-
        !('servicepods.io/sleep-after' in dyn(variables).new) ||
        dyn(variables).new[?'servicepods.io/sleep-after'] == dyn(variables).old[?'servicepods.io/sleep-after'] ||
        dyn(variables).sleeps
      message: servicepods.io/sleep-after must be a duration of 10s or more, such as 30m or 2h
      reason: Invalid
    - expression: |-
        !('servicepods.io/sleep-after' in dyn(variables).new) ||
        dyn(variables).new[?'servicepods.io/sleep-after'] == dyn(variables).old[?'servicepods.io/sleep-after'] ||
        dyn(variables).mayScale && authorizer.group('batch').resource('cronjobs').namespace(object.metadata.name).check('patch').allowed()
      message: setting or changing servicepods.io/sleep-after needs the right to scale workloads and patch CronJobs in the namespace (patch on deployments/scale, statefulsets/scale and cronjobs)
      reason: Forbidden
---
# Only warns. For a Service, the webhook says the same.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: servicepods-namespace-label
  labels:
    app.kubernetes.io/name: servicepods
    app.kubernetes.io/instance: "servicepods"
    app.kubernetes.io/version: "0.3.0"
spec:
  failurePolicy: Ignore
  matchConstraints:
    matchPolicy: Equivalent
    objectSelector: {}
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
      expression: "false"
    - name: mistakenLabels
      expression: |-
        object.metadata.?labels.orValue({}).filter(key,
          (oldObject == null || !oldObject.metadata.?labels[?key].hasValue()) &&
          !(key in ['servicepods.io/enabled']) &&
          key.lowerAscii().findAll('[a-z0-9]+').join('').matches('^(.{2,6}icepodsio|serv.{1,5}podsio|service.{1,5}sio|servicepod)|^(service(p.{3,7}|.{0,2}od.{2,4})|serv.{2,4}pod.{2,4}|serv.{4,8}sio|.{3,5}ice(pod.{2,4}|.{2,4}sio)|.{5,9}podsio)(enabled|creationpolicy|deletionpolicy|deletiondelay|image|podtemplate|restricted|keep|wakereplicas|wakeignore|sleepafter)$'))
    - name: mistakenAnnotations
      expression: |-
        object.metadata.?annotations.orValue({}).filter(key,
          (oldObject == null || !oldObject.metadata.?annotations[?key].hasValue()) &&
          !(key in ['servicepods.io/creation-policy', 'servicepods.io/deletion-policy', 'servicepods.io/deletion-delay', 'servicepods.io/sleep-after', 'servicepods.io/wake-ignore']) &&
          key.lowerAscii().findAll('[a-z0-9]+').join('').matches('^(.{2,6}icepodsio|serv.{1,5}podsio|service.{1,5}sio|servicepod)|^(service(p.{3,7}|.{0,2}od.{2,4})|serv.{2,4}pod.{2,4}|serv.{4,8}sio|.{3,5}ice(pod.{2,4}|.{2,4}sio)|.{5,9}podsio)(enabled|creationpolicy|deletionpolicy|deletiondelay|image|podtemplate|restricted|keep|wakereplicas|wakeignore|sleepafter)$'))
    - name: advice
      expression: |-
        ' has no effect on a Namespace, which takes the label servicepods.io/enabled and the annotations ' +
        'servicepods.io/creation-policy, servicepods.io/deletion-policy, servicepods.io/deletion-delay, servicepods.io/sleep-after and servicepods.io/wake-ignore. ' +
        'servicepods.io/image, servicepods.io/pod-template and servicepods.io/restricted annotate a Service, servicepods.io/keep a pod, ' +
        'and servicepods.io/wake-replicas a workload'
  validations:
    - expression: |-
        dyn(variables).optIn || (object.metadata.?labels[?'servicepods.io/enabled'].orValue('') == 'false') ||
        object.metadata.?labels[?'servicepods.io/enabled'].orValue('true').lowerAscii() == 'true'
      message: the label servicepods.io/enabled does not opt out unless its value is exactly "false"
    - expression: |-
        !dyn(variables).optIn || object.metadata.?labels[?'servicepods.io/enabled'].orValue('true') in ['true', 'false']
      message: the label servicepods.io/enabled does not opt in unless its value is exactly "true"
    - expression: size(dyn(variables).mistakenLabels) == 0
      messageExpression: "'label ' + dyn(variables).mistakenLabels.join(', ') + dyn(variables).advice"
    - expression: size(dyn(variables).mistakenAnnotations) == 0
      messageExpression: "'annotation ' + dyn(variables).mistakenAnnotations.join(', ') + dyn(variables).advice"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: servicepods-namespaces
  labels:
    app.kubernetes.io/name: servicepods
    app.kubernetes.io/instance: "servicepods"
    app.kubernetes.io/version: "0.3.0"
spec:
  policyName: servicepods-namespaces
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: servicepods-namespace-label
  labels:
    app.kubernetes.io/name: servicepods
    app.kubernetes.io/instance: "servicepods"
    app.kubernetes.io/version: "0.3.0"
spec:
  policyName: servicepods-namespace-label
  validationActions: [Warn]
