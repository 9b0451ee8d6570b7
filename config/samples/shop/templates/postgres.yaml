apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "shop.metadata" (list . "postgres") | nindent 2 }}
spec:
  replicas: 1
  serviceName: {{ .Release.Name }}-postgres
  selector:
    matchLabels: {{ include "shop.labels" (list . "postgres") }}
  template:
    metadata:
      labels: {{ include "shop.labels" (list . "postgres") }}
    spec:
      {{- include "shop.pod" . | nindent 6 }}
      containers:
        - name: postgres
          image: {{ .Values.postgres.image }}
          env:
            - {name: PGDATA, value: /var/lib/postgresql/data/pgdata}
            - name: POSTGRES_PASSWORD
              valueFrom:
                secretKeyRef: {name: {{ .Release.Name }}-env, key: PGPASSWORD}
          ports: [{name: postgres, containerPort: 5432}]
          readinessProbe:
            tcpSocket: {port: postgres}
            periodSeconds: 2
          volumeMounts: [{name: data, mountPath: /var/lib/postgresql/data}]
          {{- include "shop.container" . | nindent 10 }}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: {{ .Values.postgres.storage }}}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "shop.metadata" (list . "postgres") | nindent 2 }}
spec:
  clusterIP: None
  selector: {{ include "shop.labels" (list . "postgres") }}
  ports: [{name: postgres, port: 5432, targetPort: postgres}]
