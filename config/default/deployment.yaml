# Rendered from config/chart by hack/render.sh. Do not edit.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: servicepods
  namespace: "servicepods-system"
  labels:
    app.kubernetes.io/name: servicepods
    app.kubernetes.io/instance: "servicepods"
    app.kubernetes.io/version: "0.3.0"
    app.kubernetes.io/component: controller
spec:
  replicas: 2
  strategy:
    # The default. Left out, it would make every kubectl apply send a patch.
    type: RollingUpdate
    rollingUpdate:
      maxUnavailable: 0
      maxSurge: 1
  # Gives every node time to route to a new replica before an old one goes.
  minReadySeconds: 5
  selector:
    matchLabels:
      app.kubernetes.io/name: servicepods
      app.kubernetes.io/instance: "servicepods"
      app.kubernetes.io/component: controller
  template:
    metadata:
      labels:
        app.kubernetes.io/name: servicepods
        app.kubernetes.io/instance: "servicepods"
        app.kubernetes.io/version: "0.3.0"
        app.kubernetes.io/component: controller
      annotations:
        # Feeds --placeholder-image. kustomize can rewrite an image here, and not inside an argument.
        servicepods.io/placeholder-image: "servicepods:0.3.0"
    spec:
      serviceAccountName: servicepods
      automountServiceAccountToken: true
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      enableServiceLinks: false
      nodeSelector:
        kubernetes.io/os: linux
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: servicepods
              app.kubernetes.io/instance: "servicepods"
              app.kubernetes.io/component: controller
          matchLabelKeys: [pod-template-hash]
      containers:
        - name: controller
          image: "servicepods:0.3.0"
          imagePullPolicy: IfNotPresent
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          args:
            - run
            - --leader-elect
            - --cert-dir=/etc/servicepods/tls
            - --webhook-port=9443
            - --health-probe-bind-address=:8081
            - --placeholder-image=$(PLACEHOLDER_IMAGE)
            - --creation-policy=IfNoWorkload
            - --deletion-policy=Unowned
            - --deletion-delay=1m
            - --create-delay=3s
            - --create-rate=10
            - --exclude-namespaces=kube-system,kube-public,kube-node-lease,cert-manager,servicepods-system
            - --expect-guard=servicepods
            - --metrics-bind-address=:8443
            - --metrics-secure
            - --zap-log-level=info
          env:
            - name: PLACEHOLDER_IMAGE
              valueFrom:
                fieldRef:
                  fieldPath: metadata.annotations['servicepods.io/placeholder-image']
            # A million bytes for each MiB of the limit, which leaves 5% of it spare. The
            # kubelet works it out, so it still holds after a patch or an autoscaler's change.
            - name: MEMORY_LIMIT_MIB
              valueFrom:
                resourceFieldRef:
                  resource: limits.memory
                  divisor: 1Mi
            - name: GOMEMLIMIT
              value: $(MEMORY_LIMIT_MIB)000000
          ports:
            - name: webhook
              containerPort: 9443
            - name: health
              containerPort: 8081
            - name: metrics
              containerPort: 8443
          readinessProbe:
            httpGet:
              path: /readyz
              port: health
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet:
              path: /healthz
              port: health
            periodSeconds: 20
            timeoutSeconds: 5
          lifecycle:
            # The API server calls a terminating replica until it learns that the endpoint is gone.
            preStop:
              sleep:
                seconds: 10
          resources:
            limits:
              memory: 384Mi
            requests:
              cpu: 50m
              memory: 128Mi
          volumeMounts:
            - name: tls
              mountPath: /etc/servicepods/tls
              readOnly: true
      volumes:
        - name: tls
          secret:
            secretName: "servicepods-tls"
