apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "shop.metadata" (list . "files") | nindent 2 }}
data:
  {{- tpl (.Files.Glob "files/*").AsConfig . | nindent 2 }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "shop.metadata" (list . "env") | nindent 2 }}
stringData:
  API_HOST: {{ .Release.Name }}-api
  REDIS_HOST: {{ .Release.Name }}-redis
  PGHOST: {{ .Release.Name }}-postgres
  PGUSER: postgres
  PGPASSWORD: {{ .Values.postgres.password | quote }}
