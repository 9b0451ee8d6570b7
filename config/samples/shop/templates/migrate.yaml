apiVersion: batch/v1
kind: Job
metadata:
  {{- include "shop.metadata" (list . "migrate") | nindent 2 }}
  annotations:
    helm.sh/hook: post-install,pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  template:
    metadata:
      labels: {{ include "shop.labels" (list . "migrate") }}
    spec:
      restartPolicy: OnFailure
      {{- include "shop.pod" . | nindent 6 }}
      containers:
        - name: migrate
          image: {{ .Values.postgres.image }}
          command: [psql, --set=ON_ERROR_STOP=1, --file=/shop/schema.sql]
          {{- include "shop.container" . | nindent 10 }}
          envFrom: [{secretRef: {name: {{ .Release.Name }}-env}}]
          volumeMounts: [{name: files, mountPath: /shop}]
      volumes: [{name: files, configMap: {name: {{ .Release.Name }}-files}}]
