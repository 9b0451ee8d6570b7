{{- include "servicepods.values" . -}}
apiVersion: v1
kind: Service
metadata:
  name: {{ include "servicepods.fullname" . }}-webhook
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "servicepods.labels" . | nindent 4 }}
    app.kubernetes.io/component: webhook
spec:
  selector:
    {{- include "servicepods.selector" . | nindent 4 }}
  ports:
    - name: https
      port: 443
      targetPort: webhook
