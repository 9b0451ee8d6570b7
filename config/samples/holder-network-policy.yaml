# Lets the holder stand in for the Services of a namespace that has NetworkPolicies.
#
# Whoever may reach the holder reaches every Service that it has joined, and wakes it,
# whatever the policies of that Service's pods say. So admit only callers whom you
# would admit to all of them.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: servicepods-holder
spec:
  podSelector:
    matchLabels:
      servicepods.io/holder: "true"
  policyTypes: [Ingress, Egress]
  ingress:
    # Name no ports here: the holder's are not the application's.
    - from:
        - podSelector: {}
        # Change this to the namespace of your ingress.
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: traefik
  egress:
    # The application.
    - to:
        - podSelector: {}
    # DNS, and servicepods' wake listener. If you change the chart's workloads.port, add that port too.
    - ports:
        - {protocol: UDP, port: 53}
        - {protocol: TCP, port: 53}
        - {protocol: TCP, port: 8082}
---
# The pods that the holder relays to must admit it. A pod that a policy selects admits nobody
# else, so if some of yours have no policy yet, select only the others here.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: from-servicepods-holder
spec:
  podSelector: {}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels:
              servicepods.io/holder: "true"
# If your policies also limit where pods may connect, give those that call a sleeping
# Service an egress rule to the same podSelector, with no ports.
