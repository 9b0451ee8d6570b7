# Under the chart's rbac.scope namespaces, this lets servicepods create, delete and scale in
# one namespace: kubectl apply -n NAMESPACE -f role-binding.yaml
#
# The names are those of the release servicepods in servicepods-system. The RoleBinding
# must have the name of its ClusterRole, since the controller may read no other.
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: servicepods-writer
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: servicepods-writer
subjects:
  - kind: ServiceAccount
    name: servicepods
    namespace: servicepods-system
  # It exists only while helm uninstall runs, which then removes our pods and wakes what sleeps.
  - kind: ServiceAccount
    name: servicepods-uninstall
    namespace: servicepods-system
