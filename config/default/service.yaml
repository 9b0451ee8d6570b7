# Rendered from config/chart by hack/render.sh. Do not edit.
apiVersion: v1
kind: Service
metadata:
  name: servicepods-webhook
  namespace: "servicepods-system"
  labels:
    app.kubernetes.io/name: servicepods
    app.kubernetes.io/instance: "servicepods"
    app.kubernetes.io/version: "0.3.0"
    app.kubernetes.io/component: webhook
spec:
  selector:
    app.kubernetes.io/name: servicepods
    app.kubernetes.io/instance: "servicepods"
    app.kubernetes.io/component: controller
  ports:
    - name: https
      port: 443
      targetPort: webhook
