# Rendered from config/chart by hack/render.sh. Do not edit.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - workloads.yaml
patches:
  - target: {kind: Deployment, name: servicepods}
    patch: |-
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: "--scale-workloads"}
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: "--hold-timeout=2m"}
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: "--wake-address=servicepods-wake.servicepods-system.svc:8082"}
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: "--wake-bind-address=:8082"}
      - {op: add, path: /spec/template/spec/containers/0/ports/-, value: {name: wake, containerPort: 8082}}
