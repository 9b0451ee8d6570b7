# Red Hat OpenShift. See docs/platforms.md.

excludeNamespaces:
  - kube-system
  - kube-public
  - kube-node-lease
  - cert-manager
  - cert-manager-operator
  # OpenShift's own. It counts default among them, and applies no security context constraints there.
  - default
  - openshift
  - openshift-*
