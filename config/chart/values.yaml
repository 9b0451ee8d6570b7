# The image of the controller, the placeholders, the holders and the uninstall hook.
# No public one exists: build it and push it with `make push IMG=...`.
image:
  repository: servicepods
  # Defaults to the chart's appVersion.
  tag: ""
  # "sha256:...". Takes the place of the tag.
  digest: ""
  pullPolicy: IfNotPresent

# When a Service gets a pod of ours: Never, IfNoWorkload, IfNoPods, IfNoneReady or OnDemand.
# An annotation on the Service or its Namespace overrides it.
creationPolicy: IfNoWorkload
# Which pods go with a Service or its old selector: Created (ours), Unowned (and
# pods with no owner), ScaleDown (and its workloads go to zero) or All (and pods of
# workloads). Overridden in the same way.
deletionPolicy: Unowned
# How long other people's pods outlive their selector, such as 10m or 24h. Until
# then a Service that selects them again saves them; 0 leaves no time for that.
# Overridden in the same way.
deletionDelay: 1m
# How long a Service must have wanted a pod before it gets one.
createDelay: 3s
# Pods created a second, over the whole cluster. 0 lifts the limit.
createRate: 10
# Log what would be done, and write, inject and refuse nothing. It is for a first
# install: a dry run releases no finalizer, so Helm refuses it while a Service has ours.
dryRun: false

# Sleep, and the policies ScaleDown and OnDemand. While this is off, nothing sleeps or wakes,
# and the policies act as Unowned and IfNoneReady.
workloads:
  # Lets the controller patch every Deployment, StatefulSet and CronJob, write EndpointSlices
  # and read NetworkPolicies, and opens the port below.
  enabled: false
  # How long a holder holds a connection while the application wakes: 1s to 1h.
  holdTimeout: 2m
  # The port on the controller's pods that holders call, through <fullname>-wake:8082.
  port: 8082

# Act only in namespaces labelled servicepods.io/enabled=true. No other gets a
# finalizer or a webhook call.
optIn: false
# Namespaces to leave alone: names, or prefixes such as openshift-*. The release's
# own namespace is always added.
excludeNamespaces:
  - kube-system
  - kube-public
  - kube-node-lease
  - cert-manager
# Act in these namespaces only, given in the same way. Empty means all. An exclusion wins.
namespaces: []

rbac:
  # Where the controller may write pods, workloads and EndpointSlices.
  #   cluster:    in every namespace, whatever the three values above say.
  #   namespaces: only where a RoleBinding <fullname>-writer lets it. The chart makes one for each
  #               name in "namespaces", which must exist; config/samples/pipeline has the others.
  #               A namespace without one gets the diagnosis, and nothing else.
  scope: cluster

guard:
  # The admission policies that keep people from gaining rights over pods by way
  # of a Service. Without them, whoever may write a Service can have pods
  # deleted and created in its namespace.
  enabled: true

# The serving certificate of the webhook and the metrics. By default cert-manager
# makes a CA for this release and issues the certificate from it.
tls:
  # Issue it from an Issuer or ClusterIssuer that you already have:
  #   issuerRef: {kind: ClusterIssuer, name: internal-ca}
  issuerRef: {}
  # Do without cert-manager: the name of a kubernetes.io/tls Secret in the
  # release's namespace, valid for <fullname>-webhook.<namespace>.svc.
  existingSecret: ""
  # The CA certificates in PEM that the API server is to trust (use --set-file).
  # Needed when the Secret has no ca.crt, and with existingSecret wherever the
  # chart is rendered away from the cluster (helm template, Argo CD).
  caBundle: ""

# docs/platforms.md says which platforms need the next four.
webhook:
  # The port on the controller's pods that the API server must be able to reach.
  port: 9443
health:
  # The port of the kubelet's probes.
  port: 8081
# Run the controller on its nodes' network, for an API server that can reach no
# pod's address. Each replica then needs a node of its own.
hostNetwork: false
# Close the controller's pods to all but the webhook's, the metrics' and workloads.port.
networkPolicy:
  enabled: false
  # Who may connect to each, as the "from" of an ingress rule. Empty means anyone.
  webhookFrom: []
  metricsFrom: []
  wakeFrom: []
  # Egress rules. They must let the pods reach the API server's own address and
  # port, which `kubectl get endpointslice kubernetes -n default` shows.
  egress:
    - ports:
        - {protocol: TCP, port: 443}
        - {protocol: TCP, port: 6443}

# The placeholders and the holders; not pods from an image or a PodTemplate. They run
# in their Service's namespace, so that is where a pull secret must exist.
placeholder:
  labels: {}
  annotations: {}
  imagePullSecrets: []
  # Empty leaves it to Kubernetes.
  imagePullPolicy: ""
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""
  # Empty keeps the built-in requests and limits.
  resources: {}

metrics:
  # Served over HTTPS to whoever is bound to the ClusterRole <fullname>-metrics-reader.
  enabled: true
  port: 8443
  # These two need the Prometheus Operator. The labels are for its selectors.
  serviceMonitor:
    enabled: false
    interval: 30s
    labels: {}
  prometheusRule:
    enabled: false
    labels: {}
    # Also alert on your applications: on Services that a lasting fault keeps from serving.
    notServing: false

uninstall:
  # Have `helm uninstall` spare the pods made from an image or a PodTemplate.
  keepPods: false

# The rest is for the controller's own pods. The uninstall hook shares the pull
# secrets and the scheduling.

# Every replica serves the webhook; the leader also reconciles.
replicas: 2
# debug, info or error.
logLevel: info
# The Go runtime's memory limit follows limits.memory. docs/performance.md has a sizing table.
resources:
  requests:
    cpu: 50m
    memory: 128Mi
  limits:
    memory: 384Mi
imagePullSecrets: []
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
podAnnotations: {}
podLabels: {}
