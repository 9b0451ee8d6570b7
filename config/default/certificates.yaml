# Rendered from config/chart by hack/render.sh. Do not edit.
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: servicepods-ca
  namespace: "servicepods-system"
  labels:
    app.kubernetes.io/name: servicepods
    app.kubernetes.io/instance: "servicepods"
    app.kubernetes.io/version: "0.3.0"
spec:
  isCA: true
  commonName: servicepods-ca
  # Ten years. It is renewed a year early, so it outlives every certificate it signed.
  duration: 87600h0m0s
  renewBefore: 8760h0m0s
  privateKey:
    algorithm: ECDSA
    size: 256
    # With the same key and name, the old and the renewed CA vouch for the same certificates,
    # so it does not matter whether the API server or a replica hears of a renewal first.
    rotationPolicy: Never
  secretName: servicepods-ca
  secretTemplate:
    labels:
      app.kubernetes.io/name: servicepods
      app.kubernetes.io/component: certificate
  issuerRef:
    kind: Issuer
    name: servicepods-selfsigned
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: servicepods
  namespace: "servicepods-system"
  labels:
    app.kubernetes.io/name: servicepods
    app.kubernetes.io/instance: "servicepods"
    app.kubernetes.io/version: "0.3.0"
spec:
  dnsNames:
    - servicepods-webhook.servicepods-system.svc
  # 90 days. cert-manager renews it with a third of that left.
  duration: 2160h0m0s
  usages: [digital signature, server auth]
  privateKey:
    algorithm: ECDSA
    size: 256
    rotationPolicy: Always
  secretName: servicepods-tls
  secretTemplate:
    labels:
      app.kubernetes.io/name: servicepods
      app.kubernetes.io/component: certificate
  issuerRef:
    kind: Issuer
    name: servicepods-ca
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: servicepods-selfsigned
  namespace: "servicepods-system"
  labels:
    app.kubernetes.io/name: servicepods
    app.kubernetes.io/instance: "servicepods"
    app.kubernetes.io/version: "0.3.0"
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: servicepods-ca
  namespace: "servicepods-system"
  labels:
    app.kubernetes.io/name: servicepods
    app.kubernetes.io/instance: "servicepods"
    app.kubernetes.io/version: "0.3.0"
spec:
  ca:
    secretName: servicepods-ca
