{{- include "servicepods.values" . -}}
{{- /* Renders nothing. It stops an install that could not work, before anything is applied. */ -}}

{{- with .Values.tls }}
{{- if and .existingSecret .issuerRef }}
{{- fail "Set either tls.existingSecret or tls.issuerRef, not both." }}
{{- end }}
{{- if and .caBundle (not (or .existingSecret .issuerRef)) }}
{{- fail "tls.caBundle goes with tls.existingSecret or tls.issuerRef. The chart's own CA is injected by cert-manager." }}
{{- end }}
{{- if contains "PRIVATE KEY" (.caBundle | default "") }}
{{- fail "tls.caBundle holds a private key, and the bundle is not kept secret. Pass the certificates alone." }}
{{- end }}
{{- if and (include "servicepods.knowsCluster" $) (not .existingSecret) (not ($.Capabilities.APIVersions.Has "cert-manager.io/v1")) }}
{{- fail "servicepods needs a TLS certificate, and this cluster has no cert-manager. Install cert-manager, or set tls.existingSecret to a Secret of your own." }}
{{- end }}
{{- end }}

{{- with .Values.metrics }}
{{- if or .serviceMonitor.enabled .prometheusRule.enabled }}
{{- if not .enabled }}
{{- fail "metrics.serviceMonitor and metrics.prometheusRule need metrics.enabled." }}
{{- end }}
{{- if and (include "servicepods.knowsCluster" $) (not ($.Capabilities.APIVersions.Has "monitoring.coreos.com/v1")) }}
{{- fail "metrics.serviceMonitor and metrics.prometheusRule need the Prometheus Operator, and this cluster has none." }}
{{- end }}
{{- end }}
{{- end }}

{{- $taken := dict }}
{{- if .Values.hostNetwork }}
{{- $taken = dict "10250" "the kubelet, under hostNetwork" }}
{{- end }}
{{- range $name := list "webhook" "health" (ternary "metrics" "" .Values.metrics.enabled) (include "servicepods.scales" . | empty | ternary "" "workloads") | compact }}
{{- $port := (get $.Values $name).port | int }}
{{- if or (lt $port (ternary 1 1024 (and (eq $name "webhook") (not $.Values.hostNetwork)))) (gt $port 65535) }}
{{- fail (printf "%s.port is %d, and must be from 1024 to 65535. Only webhook.port may be lower, and not under hostNetwork." $name $port) }}
{{- end }}
{{- with get $taken (toString $port) }}
{{- fail (printf "%s.port is %d, which is taken by %s." $name $port .) }}
{{- end }}
{{- $_ := set $taken (toString $port) (printf "%s.port" $name) }}
{{- end }}

{{- if .Values.hostNetwork }}
{{- if .Values.networkPolicy.enabled }}
{{- fail "Set either hostNetwork or networkPolicy.enabled: most network plugins apply no NetworkPolicy to a pod on the host's network." }}
{{- end }}
{{- $level := lookup "v1" "Namespace" "" .Release.Namespace | dig "metadata" "labels" "pod-security.kubernetes.io/enforce" "privileged" }}
{{- if ne $level "privileged" }}
{{- fail (printf "Namespace %s enforces the Pod Security level %s, which refuses hostNetwork. Label it pod-security.kubernetes.io/enforce=privileged." .Release.Namespace $level) }}
{{- end }}
{{- end }}

{{- if .Values.dryRun }}
{{- range (lookup "v1" "Service" "" "").items }}
{{- if has "servicepods.io/delete-pods" (.metadata.finalizers | default list) }}
{{- fail (printf "Service %s/%s has the finalizer of servicepods. A dry run releases none, so deleting such a Service or its namespace would hang. Uninstall first (helm uninstall, or servicepods uninstall if no release is left), then install with dryRun=true." .metadata.namespace .metadata.name) }}
{{- end }}
{{- end }}
{{- end }}

{{- /* Marks do not say whose they are, so two controllers would undo each other's work. */ -}}
{{- range (lookup "admissionregistration.k8s.io/v1" "MutatingWebhookConfiguration" "" "").items }}
{{- if and (eq (dig "metadata" "labels" "app.kubernetes.io/name" "" .) "servicepods") (ne .metadata.name (include "servicepods.fullname" $)) }}
{{- fail (printf "servicepods is already installed (MutatingWebhookConfiguration %s), and a cluster takes one installation. Upgrade that one, or uninstall it first." .metadata.name) }}
{{- end }}
{{- end }}
