# Rendered from config/chart by hack/render.sh. Do not edit.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - certificates.yaml
  - deployment.yaml
  - disruption-budget.yaml
  - guard-namespaces.yaml
  - guard-orphaning.yaml
  - guard.yaml
  - metrics.yaml
  - rbac.yaml
  - service.yaml
  - webhook.yaml
images:
  - name: servicepods
    newTag: 0.3.0
configurations:
  - kustomizeconfig.yaml
