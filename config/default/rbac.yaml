# Rendered from config/chart by hack/render.sh. Do not edit.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: servicepods
  namespace: "servicepods-system"
  labels:
    app.kubernetes.io/name: servicepods
    app.kubernetes.io/instance: "servicepods"
    app.kubernetes.io/version: "0.3.0"
automountServiceAccountToken: false
---
# docs/security.md gives the reason for each rule.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: servicepods
  labels:
    app.kubernetes.io/name: servicepods
    app.kubernetes.io/instance: "servicepods"
    app.kubernetes.io/version: "0.3.0"
rules:
  - apiGroups: [""]
    resources: [namespaces, services, pods]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [podtemplates, replicationcontrollers]
    verbs: [list, watch]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [deployments, replicasets, statefulsets, daemonsets]
    verbs: [list, watch]
  - apiGroups: [batch]
    resources: [jobs, cronjobs]
    verbs: [list, watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [services, services/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, patch, delete]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create, patch]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
    resourceNames:
      - servicepods-services
      - servicepods-orphaning
      - servicepods-namespaces
      - servicepods-namespace-label
    verbs: [list, watch]
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: servicepods
  labels:
    app.kubernetes.io/name: servicepods
    app.kubernetes.io/instance: "servicepods"
    app.kubernetes.io/version: "0.3.0"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: servicepods
subjects:
  - kind: ServiceAccount
    name: servicepods
    namespace: "servicepods-system"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: servicepods
  namespace: "servicepods-system"
  labels:
    app.kubernetes.io/name: servicepods
    app.kubernetes.io/instance: "servicepods"
    app.kubernetes.io/version: "0.3.0"
rules:
  # RBAC cannot limit a create by name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [servicepods]
    verbs: [get, update]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: servicepods
  namespace: "servicepods-system"
  labels:
    app.kubernetes.io/name: servicepods
    app.kubernetes.io/instance: "servicepods"
    app.kubernetes.io/version: "0.3.0"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: servicepods
subjects:
  - kind: ServiceAccount
    name: servicepods
    namespace: "servicepods-system"
