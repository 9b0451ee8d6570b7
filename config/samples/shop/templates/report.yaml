apiVersion: batch/v1
kind: CronJob
metadata:
  {{- include "shop.metadata" (list . "report") | nindent 2 }}
spec:
  schedule: {{ .Values.report.schedule | quote }}
  concurrencyPolicy: Forbid
  successfulJobsHistoryLimit: 1
  jobTemplate:
    spec:
      template:
        metadata:
          labels: {{ include "shop.labels" (list . "report") }}
        spec:
          restartPolicy: OnFailure
          {{- include "shop.pod" . | nindent 10 }}
          containers:
            - name: report
              image: {{ .Values.api.image }}
              command: [python3, /shop/report.py]
              {{- include "shop.container" . | nindent 14 }}
              envFrom: [{secretRef: {name: {{ .Release.Name }}-env}}]
              volumeMounts: [{name: files, mountPath: /shop}]
          volumes: [{name: files, configMap: {name: {{ .Release.Name }}-files}}]
