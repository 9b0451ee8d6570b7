# Rendered from config/chart by hack/render.sh. Do not edit.
# What the policies ScaleDown and OnDemand need. docs/security.md gives the reasons.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: servicepods-workloads
  labels:
    app.kubernetes.io/name: servicepods
    app.kubernetes.io/instance: "servicepods"
    app.kubernetes.io/version: "0.3.0"
rules:
  - apiGroups: [apps]
    resources: [deployments, statefulsets]
    verbs: [get, patch]
  - apiGroups: [batch]
    resources: [cronjobs]
    verbs: [get, patch]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [create, update, delete]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [list, watch]
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: servicepods-workloads
  labels:
    app.kubernetes.io/name: servicepods
    app.kubernetes.io/instance: "servicepods"
    app.kubernetes.io/version: "0.3.0"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: servicepods-workloads
subjects:
  - kind: ServiceAccount
    name: servicepods
    namespace: "servicepods-system"
---
# Holders call this to wake a workload. Any replica can answer.
apiVersion: v1
kind: Service
metadata:
  name: servicepods-wake
  namespace: "servicepods-system"
  labels:
    app.kubernetes.io/name: servicepods
    app.kubernetes.io/instance: "servicepods"
    app.kubernetes.io/version: "0.3.0"
    app.kubernetes.io/component: wake
spec:
  selector:
    app.kubernetes.io/name: servicepods
    app.kubernetes.io/instance: "servicepods"
    app.kubernetes.io/component: controller
  ports:
    # Every running holder has this number, so it does not follow workloads.port.
    - name: http
      port: 8082
      targetPort: wake
