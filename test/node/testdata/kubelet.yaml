apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
volumePluginDir: {{.Dir}}/volume-plugins
# For kubectl logs. Nothing outside the sandbox can reach the kubelet.
authentication:
  anonymous: {enabled: true}
  webhook: {enabled: false}
authorization: {mode: AlwaysAllow}
resolvConf: ""
clusterDNS: [{{.DNS}}]
clusterDomain: cluster.local
# A renewed Secret reaches its pods in seconds, not in a minute.
syncFrequency: 5s

# The sandbox is a guest on this machine, and manages none of its resources.
cgroupDriver: cgroupfs
cgroupsPerQOS: false
enforceNodeAllocatable: []
failCgroupV1: false
failSwapOn: false
oomScoreAdj: 0
localStorageCapacityIsolation: false
imageGCHighThresholdPercent: 100
evictionHard:
  memory.available: "0%"
