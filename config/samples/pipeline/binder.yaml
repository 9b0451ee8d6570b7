# What a pipeline needs in order to apply role-binding.yaml. Bind it to the pipeline's account,
# in the namespaces that it deploys to or, if it creates them, across the cluster.
#
# RBAC cannot limit whom a RoleBinding names. So wherever the pipeline has this role, it can
# give anyone, itself included, the rights of servicepods-writer, and any right that it has.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: servicepods-binder
rules:
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles]
    resourceNames: [servicepods-writer]
    verbs: [bind]
  # RBAC cannot limit a create by name.
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [rolebindings]
    verbs: [create]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [rolebindings]
    resourceNames: [servicepods-writer]
    verbs: [get, patch]
