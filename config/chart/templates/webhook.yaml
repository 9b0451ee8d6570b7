{{- include "servicepods.values" . -}}
{{- $caBundle := include "servicepods.caBundle" . -}}
{{- $liveSelectors := dict -}}
{{- range (lookup "admissionregistration.k8s.io/v1" "MutatingWebhookConfiguration" "" (include "servicepods.fullname" .)).webhooks -}}
{{- $_ := set $liveSelectors .name .namespaceSelector -}}
{{- end -}}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: {{ include "servicepods.fullname" . }}
  labels:
    {{- include "servicepods.labels" . | nindent 4 }}
  annotations:
    # Or AKS rewrites each namespaceSelector, and later applies conflict with it.
    admissions.enforcer/disabled: "true"
    {{- with include "servicepods.caInjection" . }}
    {{- . | nindent 4 }}
    {{- end }}
# The entries differ only in the requester's right to delete pods, so exactly one
# is called, and the path tells the handler what the authorizer said.
webhooks:
{{- range $restricted := list false true }}
{{- $requester := print (ternary "!" "" $restricted) (include "servicepods.cel.may" "delete") }}
{{- $name := print (ternary "restricted" "services" $restricted) ".servicepods.io" }}
  - name: {{ $name }}
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Ignore
    timeoutSeconds: 3
    reinvocationPolicy: IfNeeded
    clientConfig:
      {{- with $caBundle }}
      caBundle: {{ . }}
      {{- end }}
      service:
        name: {{ include "servicepods.fullname" $ }}-webhook
        namespace: {{ $.Release.Namespace | quote }}
        path: /mutate-service{{ if $restricted }}-restricted{{ end }}
        port: 443
    {{- include "servicepods.matchDefaults" $ | nindent 4 }}
    rules:
      # DELETE is here for its preview.
      - operations: [CREATE, UPDATE, DELETE]
        apiGroups: [""]
        apiVersions: [v1]
        resources: [services]
        scope: Namespaced
    namespaceSelector:
      {{- include "servicepods.webhookSelector" (list $ (get $liveSelectors $name | default dict)) | nindent 6 }}
    matchConditions:
      {{- with include "servicepods.coveredCondition" (list $ "request.namespace") }}
      {{- . | nindent 6 }}
      {{- end }}
      # One expression, because the API server evaluates every condition of a list.
      # Its branches are a create, a delete and an update, each with the test that
      # most often fails first. Nobody reads the warnings of kube-system's controllers.
      - name: needs-servicepods
        expression: |-
          oldObject == null ?
            {{ $requester }} &&
            ((has(object.spec.selector) ||
                {{- include "servicepods.cel.bringsMistake" false | nindent 16 }}) &&
              !{{ include "servicepods.cel.optedOut" "object" }} ||
              {{ include "servicepods.cel.original" "object" }}.hasValue())
          : object == null ?
            {{ include "servicepods.cel.finalizer" "oldObject" }} &&
            !has(oldObject.metadata.deletionTimestamp) &&
            !request.userInfo.username.startsWith('system:serviceaccount:kube-system:') &&
            {{ $requester }}
          :
            ({{ include "servicepods.cel.original" "object" }} !=
              {{ include "servicepods.cel.original" "oldObject" }} ||
              ({{ include "servicepods.cel.retargeted" "" | indent 16 | trim }} ||
                !({{ include "servicepods.cel.finalizer" "object" }} &&
                  {{ include "servicepods.cel.original" "object" }}.hasValue()) &&
                !has(oldObject.metadata.deletionTimestamp) &&
                size({{ include "servicepods.cel.selector" "object" }}) > 0 ||
                {{- include "servicepods.cel.bringsMistake" true | nindent 16 }}) &&
              !{{ include "servicepods.cel.optedOut" "object" }}) &&
            {{ include "servicepods.cel.notReconciler" $ }} &&
            {{ $requester }}
{{- end }}
