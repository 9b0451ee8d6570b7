# Rendered from config/chart by hack/render.sh. Do not edit.
# Keeps a right over Services from becoming a right over pods or workloads. The API
# server evaluates it by itself, so it holds while servicepods is down.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: servicepods-services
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
      # A write to the status can change labels and annotations too.
      - operations: [CREATE, UPDATE]
        apiGroups: [""]
        apiVersions: [v1]
        resources: [services, services/status]
        scope: "*"
    # What is set while opted out, or before joining, takes effect later, so that is covered.
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","kube-public","kube-node-lease","cert-manager","servicepods-system"]
  matchConditions:
    # Only a short cut: a request that this passes over would pass every validation.
    # Most creates carry one annotation of ours, as the webhook wrote it.
    - name: may-concern-servicepods
      expression: |-
        oldObject == null ?
          has(object.metadata.annotations) && object.metadata.annotations.exists(key,
            key.startsWith('servicepods.io/') && (key != 'servicepods.io/original-selector' ||
              [object.metadata.annotations[key].split(',')].exists(pairs,
                [(object.spec.?type.orValue('') == 'ExternalName' ? {} : object.spec.?selector.orValue({}))].exists(selector,
                  size(pairs) != size(selector) || size(pairs) > 100 ||
                  selector.exists(label, !(label + '=' + selector[label] in pairs)))))) ||
          !authorizer.group('').resource('pods').namespace(request.namespace).check('delete').allowed()
        :
          object.spec.?selector != oldObject.spec.?selector ||
          object.spec.type != oldObject.spec.type ||
          object.metadata.?labels[?'servicepods.io/enabled'] != oldObject.metadata.?labels[?'servicepods.io/enabled'] ||
          has(oldObject.metadata.deletionTimestamp) ||
          ('orphan' in object.metadata.?finalizers.orValue([])) ||
          object.metadata.?annotations != oldObject.metadata.?annotations &&
          (has(object.metadata.annotations) && object.metadata.annotations.exists(key,
              key.startsWith('servicepods.io/') && object.metadata.annotations[?key] != oldObject.metadata.?annotations[?key]) ||
            has(oldObject.metadata.annotations) && oldObject.metadata.annotations.exists(key,
              key.startsWith('servicepods.io/') && !object.metadata.?annotations[?key].hasValue()))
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
    - name: selector
      expression: |-
        (object.spec.?type.orValue('') == 'ExternalName' ? {} : object.spec.?selector.orValue({}))
    - name: oldSelector
      expression: |-
        oldObject == null ? {} : (oldObject.spec.?type.orValue('') == 'ExternalName' ? {} : oldObject.spec.?selector.orValue({}))
    # The selector that a new value of original-selector has to spell.
    - name: actedOn
      expression: |-
        oldObject == null || (oldObject.metadata.?labels[?'servicepods.io/enabled'].orValue('') == 'false') ? dyn(variables).selector : dyn(variables).oldSelector
    - name: pairs
      expression: dyn(variables).new[?'servicepods.io/original-selector'].orValue('').split(',').filter(pair, pair != '')
    # An absent annotation is safe: the reconciler then starts from the current selector.
    # A long one may repeat a pair in place of another, and then selects nothing.
    - name: trueOriginal
      expression: |-
        !('servicepods.io/original-selector' in dyn(variables).new) ||
        dyn(variables).new[?'servicepods.io/original-selector'] == dyn(variables).old[?'servicepods.io/original-selector'] ||
        (dyn(variables).selector == dyn(variables).oldSelector || !('servicepods.io/original-selector' in dyn(variables).old)) &&
        size(dyn(variables).pairs) == size(dyn(variables).actedOn) &&
        (size(dyn(variables).pairs) > 100 ?
          dyn(variables).pairs.all(pair, [pair.split('=')].all(parts,
            size(parts) == 2 && parts[0] in dyn(variables).actedOn && dyn(variables).actedOn[parts[0]] == parts[1])) :
          dyn(variables).actedOn.all(key, key + '=' + dyn(variables).actedOn[key] in dyn(variables).pairs))
    - name: inherited
      expression: namespaceObject.metadata.?annotations.orValue({})
    - name: sleeps
      expression: |-
        [dyn(variables).inherited[?'servicepods.io/sleep-after'].orValue('').trim()].all(period,
          period.matches(r'^(0|([0-9]{1,9}(\.[0-9]{1,9})?(ns|us|µs|ms|s)|[0-9]{1,5}(\.[0-9]{1,9})?(m|h)){1,6})$') && duration(period) >= duration('10s'))
    - name: oldDelay
      expression: |-
        dyn(variables).old[?'servicepods.io/deletion-delay'].orValue(
          dyn(variables).inherited[?'servicepods.io/deletion-delay'].orValue(dyn(variables).defaultDelay)).trim()
    # One that has yet to join counts as such.
    - name: namespaceOptedOut
      expression: |-
        dyn(variables).optIn ? !(namespaceObject.metadata.?labels[?'servicepods.io/enabled'].orValue('') == 'true') :
        (namespaceObject.metadata.?labels[?'servicepods.io/enabled'].orValue('') == 'false')
    - name: mayDeletePods
      expression: authorizer.group('').resource('pods').namespace(request.namespace).check('delete').allowed()
    - name: mayScale
      expression: |-
        authorizer.group('apps').resource('deployments').subresource('scale').namespace(request.namespace).check('patch').allowed() &&
        authorizer.group('apps').resource('statefulsets').subresource('scale').namespace(request.namespace).check('patch').allowed()
    # A policy that is only inherited is delegated to whoever may delete pods.
    - name: hasScalingPolicy
      expression: dyn(variables).scaling.exists(key, dyn(variables).new[?key].orValue('').trim().lowerAscii() == dyn(variables).scaling[key])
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
    - expression: |-
        !('servicepods.io/image' in dyn(variables).new) ||
        dyn(variables).new[?'servicepods.io/image'] == dyn(variables).old[?'servicepods.io/image'] ||
        dyn(variables).new['servicepods.io/image'].trim().matches(r'^[A-Za-z0-9\[][A-Za-z0-9._:/@+\[\]-]{0,511}$')
      message: servicepods.io/image must be an image reference, such as nginx:1.29
      reason: Invalid
    # A DNS subdomain. CEL's format.dns1123Subdomain needs Kubernetes 1.32.
    - expression: |-
        !('servicepods.io/pod-template' in dyn(variables).new) ||
        dyn(variables).new[?'servicepods.io/pod-template'] == dyn(variables).old[?'servicepods.io/pod-template'] ||
        [dyn(variables).new['servicepods.io/pod-template'].trim().lowerAscii()].all(name,
          size(name) <= 253 && name.matches(r'^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$'))
      message: servicepods.io/pod-template must be the name of a PodTemplate in the Service's namespace
      reason: Invalid
    - expression: |-
        !('servicepods.io/image' in dyn(variables).new && 'servicepods.io/pod-template' in dyn(variables).new) ||
        'servicepods.io/image' in dyn(variables).old && 'servicepods.io/pod-template' in dyn(variables).old
      message: set servicepods.io/image or servicepods.io/pod-template, not both
      reason: Invalid
    - expression: |-
        ['servicepods.io/image', 'servicepods.io/pod-template'].all(key,
          !(key in dyn(variables).new) || dyn(variables).new[?key] == dyn(variables).old[?key] && dyn(variables).selector == dyn(variables).oldSelector) ||
        authorizer.group('').resource('pods').namespace(request.namespace).check('create').allowed()
      message: >-
        setting servicepods.io/image or servicepods.io/pod-template, or changing the selector of a
        Service that has one, needs the right to create pods in the namespace
      reason: Forbidden
    # In a namespace that has opted out nothing puts back what kubectl replace drops,
    # and anyone may create an unrestricted Service.
    - expression: |-
        oldObject == null ||
        !(oldObject.metadata.?annotations[?'servicepods.io/restricted'].orValue('false').trim().lowerAscii() != 'false') ||
        (object.metadata.?annotations[?'servicepods.io/restricted'].orValue('false').trim().lowerAscii() != 'false') ||
        dyn(variables).namespaceOptedOut && !('servicepods.io/original-selector' in dyn(variables).new) ||
        dyn(variables).mayDeletePods
      message: removing servicepods.io/restricted needs the right to delete pods in the namespace
      reason: Forbidden
    # The webhook adds the annotation, so this refuses only in an outage, on a
    # cluster without MutatingAdmissionPolicy.
    - expression: |-
        !(!(object.metadata.?labels[?'servicepods.io/enabled'].orValue('') == 'false') &&
          (size((object.spec.?type.orValue('') == 'ExternalName' ? {} : object.spec.?selector.orValue({}))) > 0 ||
            object.metadata.?annotations[?'servicepods.io/original-selector'].orValue('') != '') &&
          (oldObject == null ||
            (oldObject.metadata.?labels[?'servicepods.io/enabled'].orValue('') == 'false') ||
            (object.spec.?type.orValue('') == 'ExternalName' ? {} : object.spec.?selector.orValue({})) !=
            (oldObject.spec.?type.orValue('') == 'ExternalName' ? {} : oldObject.spec.?selector.orValue({})))) ||
        (object.metadata.?annotations[?'servicepods.io/restricted'].orValue('false').trim().lowerAscii() != 'false') ||
        dyn(variables).namespaceOptedOut ||
        dyn(variables).mayDeletePods
      message: >-
        setting a Service's selector or opting it in needs the right to delete pods in the namespace, unless the Service is
        restricted, and the servicepods webhook did not restrict it: add the annotation servicepods.io/restricted=true, or retry
      reason: Forbidden
    - expression: dyn(variables).trueOriginal || dyn(variables).namespaceOptedOut
      message: >-
        servicepods.io/original-selector is not the selector that servicepods last acted on, and the
        servicepods webhook did not correct it: leave the annotation out, or retry
      reason: Forbidden
    # No webhook corrects an edited export here. The reconciler removes the annotation,
    # but would believe it if the namespace opted in first.
    - expression: |-
        dyn(variables).trueOriginal || !dyn(variables).namespaceOptedOut ||
        (object.metadata.?annotations[?'servicepods.io/restricted'].orValue('false').trim().lowerAscii() != 'false') ||
        dyn(variables).mayDeletePods
      message: >-
        writing a servicepods.io/original-selector that is not the Service's selector needs the right to
        delete pods in the namespace: leave the annotation out
      reason: Forbidden
    # A false original-selector, which the last rule lets some write, is a selector change too.
    - expression: |-
        oldObject == null || !dyn(variables).hasScalingPolicy ||
        dyn(variables).selector == dyn(variables).oldSelector && (dyn(variables).trueOriginal || !dyn(variables).namespaceOptedOut) ||
        dyn(variables).mayScale
      message: >-
        changing the selector or the original-selector of a Service that has the policy OnDemand or ScaleDown
        needs the right to scale workloads in the namespace (patch on deployments/scale and statefulsets/scale)
      reason: Forbidden
    # The reconciler itself removes the restriction of a Service that has opted out or selects nothing.
    - expression: |-
        oldObject == null || !dyn(variables).hasScalingPolicy ||
        !(oldObject.metadata.?annotations[?'servicepods.io/restricted'].orValue('false').trim().lowerAscii() != 'false') &&
        !(oldObject.metadata.?labels[?'servicepods.io/enabled'].orValue('') == 'false') ||
        (object.metadata.?annotations[?'servicepods.io/restricted'].orValue('false').trim().lowerAscii() != 'false') ||
        (object.metadata.?labels[?'servicepods.io/enabled'].orValue('') == 'false') ||
        size(dyn(variables).selector) == 0 && object.metadata.?annotations[?'servicepods.io/original-selector'].orValue('') == '' ||
        dyn(variables).mayScale
      message: >-
        removing servicepods.io/restricted from a Service that has the policy OnDemand or ScaleDown, or opting
        one in without it, needs the right to scale workloads in the namespace (patch on deployments/scale and statefulsets/scale)
      reason: Forbidden
    # The garbage collector honours this finalizer when it deletes a Service whose owner
    # has gone, and it does so with its own rights. guard-orphaning.yaml has the reason.
    - expression: |-
        !('orphan' in object.metadata.?finalizers.orValue([])) ||
        !(object.metadata.?annotations[?'servicepods.io/restricted'].orValue('false').trim().lowerAscii() != 'false') ||
        oldObject != null && (has(oldObject.metadata.deletionTimestamp) ||
          ('orphan' in oldObject.metadata.?finalizers.orValue([])) &&
          (oldObject.metadata.?annotations[?'servicepods.io/restricted'].orValue('false').trim().lowerAscii() != 'false') &&
          dyn(variables).selector == dyn(variables).oldSelector) ||
        dyn(variables).namespaceOptedOut ||
        dyn(variables).mayDeletePods
      message: >-
        giving a restricted Service the orphan finalizer, or setting the selector of a Service that has it,
        needs the right to delete pods in the namespace: leave the finalizer out
      reason: Forbidden
    # The garbage collector removes "orphan" within seconds, and with it the only
    # trace of --cascade=orphan. It retries until ours is gone.
    - expression: |-
        oldObject == null || !has(oldObject.metadata.deletionTimestamp) ||
        !('orphan' in oldObject.metadata.?finalizers.orValue([])) ||
        ('orphan' in object.metadata.?finalizers.orValue([])) ||
        !('servicepods.io/delete-pods' in object.metadata.?finalizers.orValue([]))
      message: the orphan finalizer stays until servicepods has seen it and removed servicepods.io/delete-pods
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: servicepods-services
  labels:
    app.kubernetes.io/name: servicepods
    app.kubernetes.io/instance: "servicepods"
    app.kubernetes.io/version: "0.3.0"
spec:
  policyName: servicepods-services
  validationActions: [Deny]
