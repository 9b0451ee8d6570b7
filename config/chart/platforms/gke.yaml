# Google Kubernetes Engine, Standard or Autopilot. See docs/platforms.md.

# The firewall of a private cluster lets the control plane reach ports 443 and 10250 only.
webhook:
  port: 10250

excludeNamespaces:
  - kube-system
  - kube-public
  - kube-node-lease
  - cert-manager
  # GKE's own. Autopilot refuses writes to those that it manages.
  - gke-*
  - gmp-system
  - gmp-public
