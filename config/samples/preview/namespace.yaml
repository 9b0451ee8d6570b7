# A preview environment whose applications follow their Services. It needs the chart
# value workloads.enabled. See docs/on-demand.md.
apiVersion: v1
kind: Namespace
metadata:
  name: preview
  labels:
    # For an installation with optIn. It does no harm in another.
    servicepods.io/enabled: "true"
  annotations:
    # A connection wakes a workload that is at zero, and is held until it is ready.
    servicepods.io/creation-policy: OnDemand
    # Deleting a Service scales its workload to zero a minute later. Applying it again restores the count.
    servicepods.io/deletion-policy: ScaleDown
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop
  namespace: preview
spec:
  # No replicas here: each apply would set it again, and so wake the application.
  selector:
    matchLabels:
      app: shop
  template:
    metadata:
      labels:
        app: shop
    spec:
      containers:
        - name: shop
          image: nginx:1.29
          ports:
            - name: http
              containerPort: 80
          # Held connections are relayed as soon as the pod is ready, so it must listen by then.
          readinessProbe:
            tcpSocket:
              port: http
            periodSeconds: 1
---
apiVersion: v1
kind: Service
metadata:
  name: shop
  namespace: preview
spec:
  selector:
    app: shop
  ports:
    - name: http
      port: 80
      targetPort: http
