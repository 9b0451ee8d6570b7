# Puts the namespace of namespace.yaml to sleep each evening. servicepods does
# the waking; it never sees the application's traffic, so it cannot tell when that is idle.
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
  - apiGroups: [apps]
    resources: [deployments, statefulsets]
    verbs: [list]
  - apiGroups: [apps]
    resources: [deployments/scale, statefulsets/scale]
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
spec:
  schedule: "0 20 * * *"
  timeZone: Etc/UTC
  jobTemplate:
    spec:
      template:
        spec:
          serviceAccountName: sleep
          restartPolicy: OnFailure
          containers:
            - name: kubectl
              # Any image that has kubectl on its PATH.
              image: registry.example.com/kubectl:1.34
              command: [kubectl, scale, "deployments,statefulsets", --all, --replicas=0, --namespace=preview]
