{{- include "servicepods.values" . -}}
{{- if include "servicepods.guarded" . -}}
{{ include "servicepods.guard.services" . | include "servicepods.untypedVariables" }}
{{- end }}

{{- define "servicepods.guard.services" -}}
# Keeps a right over Services from becoming a right over pods or workloads. The API
# server evaluates it by itself, so it holds while servicepods is down.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ include "servicepods.fullname" . }}-services
  labels:
    {{- include "servicepods.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    {{- include "servicepods.matchDefaults" . | nindent 4 }}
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
        {{- include "servicepods.coveredNamespaces" . | nindent 8 }}
  matchConditions:
    {{- with include "servicepods.coveredCondition" (list . "request.namespace") }}
    {{- . | nindent 4 }}
    {{- end }}
    # Only a short cut: a request that this passes over would pass every validation.
    # Most creates carry one annotation of ours, as the webhook wrote it.
    - name: may-concern-servicepods
      expression: |-
        oldObject == null ?
          has(object.metadata.annotations) && object.metadata.annotations.exists(key,
            key.startsWith('servicepods.io/') && (key != 'servicepods.io/original-selector' ||
              [object.metadata.annotations[key].split(',')].exists(pairs,
                [{{ include "servicepods.cel.selector" "object" }}].exists(selector,
                  size(pairs) != size(selector) || size(pairs) > {{ include "servicepods.cel.shortSelector" . }} ||
                  selector.exists(label, !(label + '=' + selector[label] in pairs)))))) ||
          !{{ include "servicepods.cel.may" "delete" }}
        :
          {{ include "servicepods.cel.retargeted" "" | indent 10 | trim }} ||
          has(oldObject.metadata.deletionTimestamp) ||
          {{ include "servicepods.cel.orphanFinalizer" "object" }} ||
          object.metadata.?annotations != oldObject.metadata.?annotations &&
          (has(object.metadata.annotations) && object.metadata.annotations.exists(key,
              key.startsWith('servicepods.io/') && object.metadata.annotations[?key] != oldObject.metadata.?annotations[?key]) ||
            has(oldObject.metadata.annotations) && oldObject.metadata.annotations.exists(key,
              key.startsWith('servicepods.io/') && !object.metadata.?annotations[?key].hasValue()))
  variables:
    {{- include "servicepods.policyConstants" . | nindent 4 }}
    - name: new
      expression: object.metadata.?annotations.orValue({})
    - name: old
      expression: "oldObject == null ? {} : oldObject.metadata.?annotations.orValue({})"
    - name: selector
      expression: |-
        {{ include "servicepods.cel.selector" "object" }}
    - name: oldSelector
      expression: |-
        oldObject == null ? {} : {{ include "servicepods.cel.selector" "oldObject" }}
    # The selector that a new value of original-selector has to spell.
    - name: actedOn
      expression: |-
        oldObject == null || {{ include "servicepods.cel.optedOut" "oldObject" }} ? variables.selector : variables.oldSelector
    - name: pairs
      expression: variables.new[?'servicepods.io/original-selector'].orValue('').split(',').filter(pair, pair != '')
    # An absent annotation is safe: the reconciler then starts from the current selector.
    # A long one may repeat a pair in place of another, and then selects nothing.
    - name: trueOriginal
      expression: |-
        !('servicepods.io/original-selector' in variables.new) ||
        variables.new[?'servicepods.io/original-selector'] == variables.old[?'servicepods.io/original-selector'] ||
        (variables.selector == variables.oldSelector || !('servicepods.io/original-selector' in variables.old)) &&
        size(variables.pairs) == size(variables.actedOn) &&
        (size(variables.pairs) > {{ include "servicepods.cel.shortSelector" . }} ?
          variables.pairs.all(pair, [pair.split('=')].all(parts,
            size(parts) == 2 && parts[0] in variables.actedOn && variables.actedOn[parts[0]] == parts[1])) :
          variables.actedOn.all(key, key + '=' + variables.actedOn[key] in variables.pairs))
    - name: inherited
      expression: namespaceObject.metadata.?annotations.orValue({})
    - name: sleeps
      expression: |-
        {{- include "servicepods.cel.sleeps" "variables.inherited" | nindent 8 }}
    - name: oldDelay
      expression: |-
        variables.old[?'servicepods.io/deletion-delay'].orValue(
          variables.inherited[?'servicepods.io/deletion-delay'].orValue(variables.defaultDelay)).trim()
    # One that has yet to join counts as such.
    - name: namespaceOptedOut
      expression: |-
        variables.optIn ? !{{ include "servicepods.cel.joined" "namespaceObject" }} :
        {{ include "servicepods.cel.optedOut" "namespaceObject" }}
    - name: mayDeletePods
      expression: {{ include "servicepods.cel.may" "delete" }}
    - name: mayScale
      expression: |-
        {{- include "servicepods.cel.mayScale" "request.namespace" | nindent 8 }}
    # A policy that is only inherited is delegated to whoever may delete pods.
    - name: hasScalingPolicy
      expression: variables.scaling.exists(key, variables.new[?key].orValue('').trim().lowerAscii() == variables.scaling[key])
  validations:
    {{- include "servicepods.policyValidations" . | nindent 4 }}
    - expression: |-
        !('servicepods.io/image' in variables.new) ||
        variables.new[?'servicepods.io/image'] == variables.old[?'servicepods.io/image'] ||
        variables.new['servicepods.io/image'].trim().matches(r'^[A-Za-z0-9\[][A-Za-z0-9._:/@+\[\]-]{0,511}$')
      message: servicepods.io/image must be an image reference, such as nginx:1.29
      reason: Invalid
    # A DNS subdomain. CEL's format.dns1123Subdomain needs Kubernetes 1.32.
    - expression: |-
        !('servicepods.io/pod-template' in variables.new) ||
        variables.new[?'servicepods.io/pod-template'] == variables.old[?'servicepods.io/pod-template'] ||
        [variables.new['servicepods.io/pod-template'].trim().lowerAscii()].all(name,
          size(name) <= 253 && name.matches(r'^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$'))
      message: servicepods.io/pod-template must be the name of a PodTemplate in the Service's namespace
      reason: Invalid
    - expression: |-
        !('servicepods.io/image' in variables.new && 'servicepods.io/pod-template' in variables.new) ||
        'servicepods.io/image' in variables.old && 'servicepods.io/pod-template' in variables.old
      message: set servicepods.io/image or servicepods.io/pod-template, not both
      reason: Invalid
    - expression: |-
        ['servicepods.io/image', 'servicepods.io/pod-template'].all(key,
          !(key in variables.new) || variables.new[?key] == variables.old[?key] && variables.selector == variables.oldSelector) ||
        {{ include "servicepods.cel.may" "create" }}
      message: >-
        setting servicepods.io/image or servicepods.io/pod-template, or changing the selector of a
        Service that has one, needs the right to create pods in the namespace
      reason: Forbidden
    # In a namespace that has opted out nothing puts back what kubectl replace drops,
    # and anyone may create an unrestricted Service.
    - expression: |-
        oldObject == null ||
        !{{ include "servicepods.cel.restricted" "oldObject" }} ||
        {{ include "servicepods.cel.restricted" "object" }} ||
        variables.namespaceOptedOut && !('servicepods.io/original-selector' in variables.new) ||
        variables.mayDeletePods
      message: removing servicepods.io/restricted needs the right to delete pods in the namespace
      reason: Forbidden
    # The webhook adds the annotation, so this refuses only in an outage, on a
    # cluster without MutatingAdmissionPolicy.
    - expression: |-
        !{{ include "servicepods.cel.tiesPods" "" | indent 8 | trim }} ||
        {{ include "servicepods.cel.restricted" "object" }} ||
        variables.namespaceOptedOut ||
        variables.mayDeletePods
      message: >-
        setting a Service's selector or opting it in needs the right to delete pods in the namespace, unless the Service is
        restricted, and the servicepods webhook did not restrict it: add the annotation servicepods.io/restricted=true, or retry
      reason: Forbidden
    - expression: variables.trueOriginal || variables.namespaceOptedOut
      message: >-
        servicepods.io/original-selector is not the selector that servicepods last acted on, and the
        servicepods webhook did not correct it: leave the annotation out, or retry
      reason: Forbidden
    # No webhook corrects an edited export here. The reconciler removes the annotation,
    # but would believe it if the namespace opted in first.
    - expression: |-
        variables.trueOriginal || !variables.namespaceOptedOut ||
        {{ include "servicepods.cel.restricted" "object" }} ||
        variables.mayDeletePods
      message: >-
        writing a servicepods.io/original-selector that is not the Service's selector needs the right to
        delete pods in the namespace: leave the annotation out
      reason: Forbidden
    # A false original-selector, which the last rule lets some write, is a selector change too.
    - expression: |-
        oldObject == null || !variables.hasScalingPolicy ||
        variables.selector == variables.oldSelector && (variables.trueOriginal || !variables.namespaceOptedOut) ||
        variables.mayScale
      message: >-
        changing the selector or the original-selector of a Service that has the policy OnDemand or ScaleDown
        {{ include "servicepods.rightToScale" . }}
      reason: Forbidden
    # The reconciler itself removes the restriction of a Service that has opted out or selects nothing.
    - expression: |-
        oldObject == null || !variables.hasScalingPolicy ||
        !{{ include "servicepods.cel.restricted" "oldObject" }} &&
        !{{ include "servicepods.cel.optedOut" "oldObject" }} ||
        {{ include "servicepods.cel.restricted" "object" }} ||
        {{ include "servicepods.cel.optedOut" "object" }} ||
        size(variables.selector) == 0 && {{ include "servicepods.cel.original" "object" }}.orValue('') == '' ||
        variables.mayScale
      message: >-
        removing servicepods.io/restricted from a Service that has the policy OnDemand or ScaleDown, or opting
        one in without it, {{ include "servicepods.rightToScale" . }}
      reason: Forbidden
    # The garbage collector honours this finalizer when it deletes a Service whose owner
    # has gone, and it does so with its own rights. guard-orphaning.yaml has the reason.
    - expression: |-
        !{{ include "servicepods.cel.orphanFinalizer" "object" }} ||
        !{{ include "servicepods.cel.restricted" "object" }} ||
        oldObject != null && (has(oldObject.metadata.deletionTimestamp) ||
          {{ include "servicepods.cel.orphanFinalizer" "oldObject" }} &&
          {{ include "servicepods.cel.restricted" "oldObject" }} &&
          variables.selector == variables.oldSelector) ||
        variables.namespaceOptedOut ||
        variables.mayDeletePods
      message: >-
        giving a restricted Service the orphan finalizer, or setting the selector of a Service that has it,
        needs the right to delete pods in the namespace: leave the finalizer out
      reason: Forbidden
    # The garbage collector removes "orphan" within seconds, and with it the only
    # trace of --cascade=orphan. It retries until ours is gone.
    - expression: |-
        oldObject == null || !has(oldObject.metadata.deletionTimestamp) ||
        !{{ include "servicepods.cel.orphanFinalizer" "oldObject" }} ||
        {{ include "servicepods.cel.orphanFinalizer" "object" }} ||
        !{{ include "servicepods.cel.finalizer" "object" }}
      message: the orphan finalizer stays until servicepods has seen it and removed servicepods.io/delete-pods
      reason: Forbidden
---
{{ include "servicepods.policyBinding" (dict "root" . "name" "services" "action" "Deny") }}
{{- end }}
