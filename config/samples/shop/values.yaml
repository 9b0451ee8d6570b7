web:
  image: nginx:1.28
  replicas: 2
api:
  image: python:3.13-slim
  minReplicas: 2
  maxReplicas: 4
worker:
  replicas: 1
redis:
  image: redis:7.4
postgres:
  # The worker and the migration use this image too, for its psql.
  image: postgres:17
  password: change-me
  storage: 1Gi
report:
  schedule: "* * * * *"
ingress:
  # The host is RELEASE.NAMESPACE.DOMAIN.
  domain: example.com
  className: ""
