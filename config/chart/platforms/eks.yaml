# Amazon EKS with an overlay network, such as Calico's or Cilium's. With the
# Amazon VPC CNI you do not need this file. See docs/platforms.md.

# The control plane has no route to an overlay's pod addresses.
hostNetwork: true
# These are the node's ports now, and many controllers share the default ones.
webhook:
  port: 10280
health:
  port: 10281
metrics:
  port: 10282
workloads:
  port: 10283

excludeNamespaces:
  - kube-system
  - kube-public
  - kube-node-lease
  - cert-manager
  # Those of EKS's add-ons, and of the network.
  - amazon-*
  - calico-*
  - tigera-operator
