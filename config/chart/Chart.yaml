apiVersion: v2
name: servicepods
description: Ties pods to Services, so that a Service answers from the start and leaves nothing behind
type: application
version: 0.3.0
appVersion: 0.3.0
kubeVersion: ">=1.30.0-0"
keywords:
  - service
  - controller
  - preview-environments
