{{- include "servicepods.values" . -}}
{{- $overrides := dict }}
{{- range $key, $value := .Values.placeholder }}
{{- if $value }}
{{- $_ := set $overrides $key $value }}
{{- end }}
{{- end -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "servicepods.fullname" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "servicepods.labels" . | nindent 4 }}
    app.kubernetes.io/component: controller
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    # The default. Left out, it would make every kubectl apply send a patch.
    type: RollingUpdate
    rollingUpdate:
      {{- if .Values.hostNetwork }}
      # A node has room for one replica, so an extra one might never be scheduled.
      maxUnavailable: 1
      maxSurge: 0
      {{- else }}
      maxUnavailable: 0
      maxSurge: 1
      {{- end }}
  # Gives every node time to route to a new replica before an old one goes.
  minReadySeconds: 5
  selector:
    matchLabels:
      {{- include "servicepods.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "servicepods.labels" . | nindent 8 }}
        app.kubernetes.io/component: controller
        {{- with .Values.podLabels }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      annotations:
        # Feeds --placeholder-image. kustomize can rewrite an image here, and not inside an argument.
        servicepods.io/placeholder-image: {{ include "servicepods.image" . | quote }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      serviceAccountName: {{ include "servicepods.fullname" . }}
      automountServiceAccountToken: true
      {{- if .Values.hostNetwork }}
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
      securityContext:
        {{- include "servicepods.podSecurity" . | nindent 8 }}
        {{- if lt (int .Values.webhook.port) 1024 }}
        # Lets a process that is not root listen there. It holds for this pod alone.
        sysctls:
          - name: net.ipv4.ip_unprivileged_port_start
            value: {{ .Values.webhook.port | quote }}
        {{- end }}
      {{- include "servicepods.podSpec" . | nindent 6 }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "servicepods.selector" . | nindent 14 }}
          matchLabelKeys: [pod-template-hash]
      containers:
        - name: controller
          {{- include "servicepods.container" . | nindent 10 }}
          args:
            - run
            - --leader-elect
            - --cert-dir=/etc/servicepods/tls
            - --webhook-port={{ .Values.webhook.port }}
            - --health-probe-bind-address=:{{ .Values.health.port }}
            - --placeholder-image=$(PLACEHOLDER_IMAGE)
            {{- with $overrides }}
            - {{ printf "--placeholder-overrides=%s" (toJson .) | quote }}
            {{- end }}
            - --creation-policy={{ .Values.creationPolicy }}
            - --deletion-policy={{ .Values.deletionPolicy }}
            - --deletion-delay={{ include "servicepods.deletionDelay" . }}
            - --create-delay={{ .Values.createDelay }}
            - --create-rate={{ .Values.createRate }}
            - --exclude-namespaces={{ include "servicepods.excludedNamespaces" . | fromJsonArray | join "," }}
            {{- with .Values.namespaces }}
            - --namespaces={{ join "," . }}
            {{- end }}
            {{- if .Values.optIn }}
            - --opt-in
            {{- end }}
            {{- if include "servicepods.confined" . }}
            - --role-binding={{ include "servicepods.fullname" . }}-writer
            - --service-account={{ .Release.Namespace }}:{{ include "servicepods.fullname" . }}
            {{- end }}
            {{- if .Values.dryRun }}
            - --dry-run
            {{- end }}
            {{- if include "servicepods.guarded" . }}
            - --expect-guard={{ include "servicepods.fullname" . }}
            {{- end }}
            {{- if .Values.metrics.enabled }}
            - --metrics-bind-address=:{{ .Values.metrics.port }}
            - --metrics-secure
            {{- end }}
            - --zap-log-level={{ .Values.logLevel }}
            {{- if .Values.workloads.enabled }}
            - --scale-workloads
            - --hold-timeout={{ include "servicepods.holdTimeout" . }}
            - --wake-address={{ include "servicepods.fullname" . }}-wake.{{ .Release.Namespace }}.svc:8082
            {{- end }}
            {{- if include "servicepods.scales" . }}
            - --wake-bind-address=:{{ .Values.workloads.port }}
            {{- end }}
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
              containerPort: {{ .Values.webhook.port }}
            - name: health
              containerPort: {{ .Values.health.port }}
            {{- if .Values.metrics.enabled }}
            - name: metrics
              containerPort: {{ .Values.metrics.port }}
            {{- end }}
            {{- if include "servicepods.scales" . }}
            - name: wake
              containerPort: {{ .Values.workloads.port }}
            {{- end }}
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
          {{- with .Values.resources }}
          resources:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          volumeMounts:
            - name: tls
              mountPath: /etc/servicepods/tls
              readOnly: true
      volumes:
        - name: tls
          secret:
            secretName: {{ include "servicepods.tlsSecret" . | quote }}
