{{- include "servicepods.values" . -}}
{{- $name := include "servicepods.fullname" . }}
{{- if not .Values.tls.existingSecret }}
{{- if not .Values.tls.issuerRef }}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: {{ $name }}-selfsigned
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "servicepods.labels" . | nindent 4 }}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: {{ $name }}-ca
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "servicepods.labels" . | nindent 4 }}
spec:
  isCA: true
  commonName: {{ $name }}-ca
  # Ten years. It is renewed a year early, so it outlives every certificate it signed.
  duration: 87600h0m0s
  renewBefore: 8760h0m0s
  privateKey:
    algorithm: ECDSA
    size: 256
    # With the same key and name, the old and the renewed CA vouch for the same certificates,
    # so it does not matter whether the API server or a replica hears of a renewal first.
    rotationPolicy: Never
  secretName: {{ $name }}-ca
  secretTemplate:
    labels:
      app.kubernetes.io/name: servicepods
      app.kubernetes.io/component: certificate
  issuerRef:
    kind: Issuer
    name: {{ $name }}-selfsigned
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: {{ $name }}-ca
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "servicepods.labels" . | nindent 4 }}
spec:
  ca:
    secretName: {{ $name }}-ca
{{- end }}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "servicepods.labels" . | nindent 4 }}
spec:
  dnsNames:
    - {{ $name }}-webhook.{{ .Release.Namespace }}.svc
  # 90 days. cert-manager renews it with a third of that left.
  duration: 2160h0m0s
  usages: [digital signature, server auth]
  privateKey:
    algorithm: ECDSA
    size: 256
    rotationPolicy: Always
  secretName: {{ $name }}-tls
  secretTemplate:
    labels:
      app.kubernetes.io/name: servicepods
      app.kubernetes.io/component: certificate
  issuerRef:
    {{- .Values.tls.issuerRef | default (dict "kind" "Issuer" "name" (printf "%s-ca" $name)) | toYaml | nindent 4 }}
{{- end }}
