# Rendered from config/chart by hack/render.sh. Do not edit.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: servicepods
  labels:
    app.kubernetes.io/name: servicepods
    app.kubernetes.io/instance: "servicepods"
    app.kubernetes.io/version: "0.3.0"
  annotations:
    # Or AKS rewrites each namespaceSelector, and later applies conflict with it.
    admissions.enforcer/disabled: "true"
    cert-manager.io/inject-ca-from: servicepods-system/servicepods
# The entries differ only in the requester's right to delete pods, so exactly one
# is called, and the path tells the handler what the authorizer said.
webhooks:
  - name: services.servicepods.io
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Ignore
    timeoutSeconds: 3
    reinvocationPolicy: IfNeeded
    clientConfig:
      service:
        name: servicepods-webhook
        namespace: "servicepods-system"
        path: /mutate-service
        port: 443
    matchPolicy: Equivalent
    objectSelector: {}
    rules:
      # DELETE is here for its preview.
      - operations: [CREATE, UPDATE, DELETE]
        apiGroups: [""]
        apiVersions: [v1]
        resources: [services]
        scope: Namespaced
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","kube-public","kube-node-lease","cert-manager","servicepods-system"]
        - key: servicepods.io/enabled
          operator: NotIn
          values: ["false"]
    matchConditions:
      # One expression, because the API server evaluates every condition of a list.
      # Its branches are a create, a delete and an update, each with the test that
      # most often fails first. Nobody reads the warnings of kube-system's controllers.
      - name: needs-servicepods
        expression: |-
          oldObject == null ?
            authorizer.group('').resource('pods').namespace(request.namespace).check('delete').allowed() &&
            ((has(object.spec.selector) ||
                has(object.metadata.annotations) && object.metadata.annotations.exists(key,
                  !(key in ['servicepods.io/creation-policy', 'servicepods.io/deletion-policy', 'servicepods.io/deletion-delay', 'servicepods.io/image', 'servicepods.io/pod-template', 'servicepods.io/restricted', 'servicepods.io/wake-ignore']) &&
                  key.lowerAscii().findAll('[a-z0-9]+').join('').matches('^(.{2,6}icepodsio|serv.{1,5}podsio|service.{1,5}sio|servicepod)|^(service(p.{3,7}|.{0,2}od.{2,4})|serv.{2,4}pod.{2,4}|serv.{4,8}sio|.{3,5}ice(pod.{2,4}|.{2,4}sio)|.{5,9}podsio)(enabled|creationpolicy|deletionpolicy|deletiondelay|image|podtemplate|restricted|keep|wakereplicas|wakeignore|sleepafter)$')) ||
                has(object.metadata.labels) && object.metadata.labels.exists(key,
                  !(key in ['servicepods.io/enabled']) &&
                  key.lowerAscii().findAll('[a-z0-9]+').join('').matches('^(.{2,6}icepodsio|serv.{1,5}podsio|service.{1,5}sio|servicepod)|^(service(p.{3,7}|.{0,2}od.{2,4})|serv.{2,4}pod.{2,4}|serv.{4,8}sio|.{3,5}ice(pod.{2,4}|.{2,4}sio)|.{5,9}podsio)(enabled|creationpolicy|deletionpolicy|deletiondelay|image|podtemplate|restricted|keep|wakereplicas|wakeignore|sleepafter)$'))) &&
              !(object.metadata.?labels[?'servicepods.io/enabled'].orValue('') == 'false') ||
              object.metadata.?annotations[?'servicepods.io/original-selector'].hasValue())
          : object == null ?
            ('servicepods.io/delete-pods' in oldObject.metadata.?finalizers.orValue([])) &&
            !has(oldObject.metadata.deletionTimestamp) &&
            !request.userInfo.username.startsWith('system:serviceaccount:kube-system:') &&
            authorizer.group('').resource('pods').namespace(request.namespace).check('delete').allowed()
          :
            (object.metadata.?annotations[?'servicepods.io/original-selector'] !=
              oldObject.metadata.?annotations[?'servicepods.io/original-selector'] ||
              (object.spec.?selector != oldObject.spec.?selector ||
                object.spec.type != oldObject.spec.type ||
                object.metadata.?labels[?'servicepods.io/enabled'] != oldObject.metadata.?labels[?'servicepods.io/enabled'] ||
                !(('servicepods.io/delete-pods' in object.metadata.?finalizers.orValue([])) &&
                  object.metadata.?annotations[?'servicepods.io/original-selector'].hasValue()) &&
                !has(oldObject.metadata.deletionTimestamp) &&
                size((object.spec.?type.orValue('') == 'ExternalName' ? {} : object.spec.?selector.orValue({}))) > 0 ||
                has(object.metadata.annotations) && object.metadata.annotations.exists(key,
                  !oldObject.metadata.?annotations[?key].hasValue() &&
                  !(key in ['servicepods.io/creation-policy', 'servicepods.io/deletion-policy', 'servicepods.io/deletion-delay', 'servicepods.io/image', 'servicepods.io/pod-template', 'servicepods.io/restricted', 'servicepods.io/wake-ignore']) &&
                  key.lowerAscii().findAll('[a-z0-9]+').join('').matches('^(.{2,6}icepodsio|serv.{1,5}podsio|service.{1,5}sio|servicepod)|^(service(p.{3,7}|.{0,2}od.{2,4})|serv.{2,4}pod.{2,4}|serv.{4,8}sio|.{3,5}ice(pod.{2,4}|.{2,4}sio)|.{5,9}podsio)(enabled|creationpolicy|deletionpolicy|deletiondelay|image|podtemplate|restricted|keep|wakereplicas|wakeignore|sleepafter)$')) ||
                has(object.metadata.labels) && object.metadata.labels.exists(key,
                  !oldObject.metadata.?labels[?key].hasValue() &&
                  !(key in ['servicepods.io/enabled']) &&
                  key.lowerAscii().findAll('[a-z0-9]+').join('').matches('^(.{2,6}icepodsio|serv.{1,5}podsio|service.{1,5}sio|servicepod)|^(service(p.{3,7}|.{0,2}od.{2,4})|serv.{2,4}pod.{2,4}|serv.{4,8}sio|.{3,5}ice(pod.{2,4}|.{2,4}sio)|.{5,9}podsio)(enabled|creationpolicy|deletionpolicy|deletiondelay|image|podtemplate|restricted|keep|wakereplicas|wakeignore|sleepafter)$'))) &&
              !(object.metadata.?labels[?'servicepods.io/enabled'].orValue('') == 'false')) &&
            request.userInfo.username != 'system:serviceaccount:servicepods-system:servicepods' &&
            authorizer.group('').resource('pods').namespace(request.namespace).check('delete').allowed()
  - name: restricted.servicepods.io
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Ignore
    timeoutSeconds: 3
    reinvocationPolicy: IfNeeded
    clientConfig:
      service:
        name: servicepods-webhook
        namespace: "servicepods-system"
        path: /mutate-service-restricted
        port: 443
    matchPolicy: Equivalent
    objectSelector: {}
    rules:
      # DELETE is here for its preview.
      - operations: [CREATE, UPDATE, DELETE]
        apiGroups: [""]
        apiVersions: [v1]
        resources: [services]
        scope: Namespaced
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","kube-public","kube-node-lease","cert-manager","servicepods-system"]
        - key: servicepods.io/enabled
          operator: NotIn
          values: ["false"]
    matchConditions:
      # One expression, because the API server evaluates every condition of a list.
      # Its branches are a create, a delete and an update, each with the test that
      # most often fails first. Nobody reads the warnings of kube-system's controllers.
      - name: needs-servicepods
        expression: |-
          oldObject == null ?
            !authorizer.group('').resource('pods').namespace(request.namespace).check('delete').allowed() &&
            ((has(object.spec.selector) ||
                has(object.metadata.annotations) && object.metadata.annotations.exists(key,
                  !(key in ['servicepods.io/creation-policy', 'servicepods.io/deletion-policy', 'servicepods.io/deletion-delay', 'servicepods.io/image', 'servicepods.io/pod-template', 'servicepods.io/restricted', 'servicepods.io/wake-ignore']) &&
                  key.lowerAscii().findAll('[a-z0-9]+').join('').matches('^(.{2,6}icepodsio|serv.{1,5}podsio|service.{1,5}sio|servicepod)|^(service(p.{3,7}|.{0,2}od.{2,4})|serv.{2,4}pod.{2,4}|serv.{4,8}sio|.{3,5}ice(pod.{2,4}|.{2,4}sio)|.{5,9}podsio)(enabled|creationpolicy|deletionpolicy|deletiondelay|image|podtemplate|restricted|keep|wakereplicas|wakeignore|sleepafter)$')) ||
                has(object.metadata.labels) && object.metadata.labels.exists(key,
                  !(key in ['servicepods.io/enabled']) &&
                  key.lowerAscii().findAll('[a-z0-9]+').join('').matches('^(.{2,6}icepodsio|serv.{1,5}podsio|service.{1,5}sio|servicepod)|^(service(p.{3,7}|.{0,2}od.{2,4})|serv.{2,4}pod.{2,4}|serv.{4,8}sio|.{3,5}ice(pod.{2,4}|.{2,4}sio)|.{5,9}podsio)(enabled|creationpolicy|deletionpolicy|deletiondelay|image|podtemplate|restricted|keep|wakereplicas|wakeignore|sleepafter)$'))) &&
              !(object.metadata.?labels[?'servicepods.io/enabled'].orValue('') == 'false') ||
              object.metadata.?annotations[?'servicepods.io/original-selector'].hasValue())
          : object == null ?
            ('servicepods.io/delete-pods' in oldObject.metadata.?finalizers.orValue([])) &&
            !has(oldObject.metadata.deletionTimestamp) &&
            !request.userInfo.username.startsWith('system:serviceaccount:kube-system:') &&
            !authorizer.group('').resource('pods').namespace(request.namespace).check('delete').allowed()
          :
            (object.metadata.?annotations[?'servicepods.io/original-selector'] !=
              oldObject.metadata.?annotations[?'servicepods.io/original-selector'] ||
              (object.spec.?selector != oldObject.spec.?selector ||
                object.spec.type != oldObject.spec.type ||
                object.metadata.?labels[?'servicepods.io/enabled'] != oldObject.metadata.?labels[?'servicepods.io/enabled'] ||
                !(('servicepods.io/delete-pods' in object.metadata.?finalizers.orValue([])) &&
                  object.metadata.?annotations[?'servicepods.io/original-selector'].hasValue()) &&
                !has(oldObject.metadata.deletionTimestamp) &&
                size((object.spec.?type.orValue('') == 'ExternalName' ? {} : object.spec.?selector.orValue({}))) > 0 ||
                has(object.metadata.annotations) && object.metadata.annotations.exists(key,
                  !oldObject.metadata.?annotations[?key].hasValue() &&
                  !(key in ['servicepods.io/creation-policy', 'servicepods.io/deletion-policy', 'servicepods.io/deletion-delay', 'servicepods.io/image', 'servicepods.io/pod-template', 'servicepods.io/restricted', 'servicepods.io/wake-ignore']) &&
                  key.lowerAscii().findAll('[a-z0-9]+').join('').matches('^(.{2,6}icepodsio|serv.{1,5}podsio|service.{1,5}sio|servicepod)|^(service(p.{3,7}|.{0,2}od.{2,4})|serv.{2,4}pod.{2,4}|serv.{4,8}sio|.{3,5}ice(pod.{2,4}|.{2,4}sio)|.{5,9}podsio)(enabled|creationpolicy|deletionpolicy|deletiondelay|image|podtemplate|restricted|keep|wakereplicas|wakeignore|sleepafter)$')) ||
                has(object.metadata.labels) && object.metadata.labels.exists(key,
                  !oldObject.metadata.?labels[?key].hasValue() &&
                  !(key in ['servicepods.io/enabled']) &&
                  key.lowerAscii().findAll('[a-z0-9]+').join('').matches('^(.{2,6}icepodsio|serv.{1,5}podsio|service.{1,5}sio|servicepod)|^(service(p.{3,7}|.{0,2}od.{2,4})|serv.{2,4}pod.{2,4}|serv.{4,8}sio|.{3,5}ice(pod.{2,4}|.{2,4}sio)|.{5,9}podsio)(enabled|creationpolicy|deletionpolicy|deletiondelay|image|podtemplate|restricted|keep|wakereplicas|wakeignore|sleepafter)$'))) &&
              !(object.metadata.?labels[?'servicepods.io/enabled'].orValue('') == 'false')) &&
            request.userInfo.username != 'system:serviceaccount:servicepods-system:servicepods' &&
            !authorizer.group('').resource('pods').namespace(request.namespace).check('delete').allowed()
