# Azure Kubernetes Service. See docs/platforms.md.

excludeNamespaces:
  - kube-system
  - kube-public
  - kube-node-lease
  - cert-manager
  # AKS's own, and those of its add-ons.
  - aks-*
  - app-routing-system
  - gatekeeper-system
  - calico-system
  - tigera-operator
