# For a team that wants only to be told why a Service does not answer. The controller
# gets no right to write a pod, a workload or an EndpointSlice anywhere.
#
# To leave namespaces out, use excludeNamespaces or optIn. A name in "namespaces"
# would get a RoleBinding, and with it those rights.

rbac:
  scope: namespaces
# These keep it so in a namespace that someone binds later, until that asks for more.
creationPolicy: Never
deletionPolicy: Created
