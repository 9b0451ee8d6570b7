# Rendered from config/chart by hack/render.sh. Do not edit.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: servicepods
  namespace: "servicepods-system"
  labels:
    app.kubernetes.io/name: servicepods
    app.kubernetes.io/instance: "servicepods"
    app.kubernetes.io/version: "0.3.0"
spec:
  # Neither a single replica nor a broken one may block a drain.
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: servicepods
      app.kubernetes.io/instance: "servicepods"
      app.kubernetes.io/component: controller
