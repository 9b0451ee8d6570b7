# Rendered from config/chart by hack/render.sh. Do not edit.
# Bind this to the ServiceAccount that scrapes.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: servicepods-metrics-reader
  labels:
    app.kubernetes.io/name: servicepods
    app.kubernetes.io/instance: "servicepods"
    app.kubernetes.io/version: "0.3.0"
rules:
  - nonResourceURLs: [/metrics]
    verbs: [get]
---
apiVersion: v1
kind: Service
metadata:
  name: servicepods-metrics
  namespace: "servicepods-system"
  labels:
    app.kubernetes.io/name: servicepods
    app.kubernetes.io/instance: "servicepods"
    app.kubernetes.io/version: "0.3.0"
    app.kubernetes.io/component: metrics
spec:
  # Replicas report different things, so each is scraped by its own address.
  clusterIP: None
  selector:
    app.kubernetes.io/name: servicepods
    app.kubernetes.io/instance: "servicepods"
    app.kubernetes.io/component: controller
  ports:
    - name: metrics
      port: 8443
      targetPort: metrics
