# Puts the namespace of namespace.yaml to sleep each evening. The next visit wakes it.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: sleep
  namespace: preview
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: sleep
  namespace: preview
rules:
  # To work out what can sleep.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get]
  - apiGroups: ["", apps, batch, discovery.k8s.io, networking.k8s.io, policy]
    resources: [services, pods, replicationcontrollers, deployments, replicasets, statefulsets, daemonsets,
      jobs, cronjobs, endpointslices, networkpolicies, poddisruptionbudgets]
    verbs: [list]
  # To ask for it.
  - apiGroups: [apps, batch]
    resources: [deployments, statefulsets, cronjobs]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: sleep
  namespace: preview
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: sleep
subjects:
  - kind: ServiceAccount
    name: sleep
    namespace: preview
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: sleep
  namespace: preview
  annotations:
    # Without this, the CronJob would be suspended too, and its own Job would postpone the sleep.
    servicepods.io/keep: "true"
spec:
  schedule: "0 20 * * *"
  timeZone: Etc/UTC
  jobTemplate:
    spec:
      # A visit may wake the namespace at once. Trying again would fight that visitor.
      backoffLimit: 0
      template:
        spec:
          serviceAccountName: sleep
          restartPolicy: Never
          containers:
            - name: sleep
              # The image that you installed servicepods from.
              image: servicepods:0.3.0
              args: [sleep, --namespace=preview]
              securityContext:
                runAsNonRoot: true
                allowPrivilegeEscalation: false
                capabilities: {drop: [ALL]}
                seccompProfile: {type: RuntimeDefault}
