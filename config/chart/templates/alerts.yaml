{{- include "servicepods.values" . -}}
{{- if .Values.metrics.prometheusRule.enabled }}
{{- $name := include "servicepods.fullname" . }}
{{- $ours := printf `job="%s-metrics", namespace="%s"` $name .Release.Namespace -}}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "servicepods.labels" . | nindent 4 }}
    {{- with .Values.metrics.prometheusRule.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  groups:
    - name: servicepods
      rules:
        - alert: ServicepodsDown
          # absent() also covers a Deployment with no pods, which has no "up" at all.
          expr: absent(up{ {{- $ours -}} } == 1)
          for: 5m
          labels:
            severity: critical
            namespace: {{ .Release.Namespace | quote }}
          annotations:
            summary: Every replica of servicepods is down.
            description: Deleted Services stay terminating, and placeholders stay in front of real pods. Run servicepods doctor.
        {{- if not .Values.dryRun }}
        - alert: ServicepodsNoLeader
          expr: max by (namespace) (leader_election_master_status{ {{- $ours -}} }) == 0
          for: 5m
          labels:
            severity: critical
          annotations:
            summary: servicepods is running, but no replica leads.
            description: No pod is created or deleted. Look for Lease errors in the controller's log.
        {{- end }}
        {{- if include "servicepods.guarded" . }}
        - alert: ServicepodsGuardMissing
          expr: max by (namespace, kind, name) (servicepods_guard_missing{ {{- $ours -}} }) > 0
          for: 5m
          labels:
            severity: critical
          annotations:
            summary: servicepods cannot find {{ "{{ $labels.kind }} {{ $labels.name }}" }}, a part of its guard.
            description: Whoever may write a Service may be able to have pods deleted and created. Run servicepods doctor.
        {{- end }}
        - alert: ServicepodsWatchFailing
          expr: max by (namespace, kind) (servicepods_watch_failing{ {{- $ours -}} }) > 0
          for: 5m
          labels:
            severity: critical
          annotations:
            summary: servicepods cannot watch {{ "{{ $labels.kind }}" }} objects.
            description: Deleted Services may stay terminating, and placeholders in front of real pods. Run servicepods doctor.
        - alert: ServicepodsRightMissing
          # Retries back off to two minutes apart. One refusal leaves the window before the alert fires.
          expr: sum by (namespace, verb, resource) (increase(servicepods_forbidden_requests_total{ {{- $ours -}} }[5m])) > 0
          for: 10m
          labels:
            severity: critical
          annotations:
            summary: servicepods may not {{ "{{ $labels.verb }} {{ $labels.resource }}" }}.
            description: Its ClusterRole lacks a rule. Run servicepods doctor.
        - alert: ServicepodsCleanupStuck
          expr: max by (namespace) (servicepods_oldest_pending_cleanup_seconds{ {{- $ours -}} }) > 600
          for: 5m
          labels:
            severity: warning
          annotations:
            summary: A Service has waited over ten minutes for its pods to be deleted.
            description: The Service's events say why. servicepods doctor names the Services that are stuck terminating.
        - alert: ServicepodsPodWritesFailing
          # Retries back off to minutes apart, hence the long window. One failure leaves it before the alert fires.
          expr: sum by (namespace, verb) (increase(servicepods_pod_write_failures_total{ {{- $ours -}} }[20m])) > 0
          for: 30m
          labels:
            severity: warning
          annotations:
            summary: servicepods keeps failing to {{ "{{ $labels.verb }}" }} pods.
            description: A quota, Pod Security or another webhook may be refusing. The Service's Warning events give the cause.
        - alert: ServicepodsWorkloadWritesFailing
          expr: sum by (namespace) (increase(servicepods_workload_write_failures_total{ {{- $ours -}} }[20m])) > 0
          for: 30m
          labels:
            severity: warning
          annotations:
            summary: servicepods keeps failing to scale or annotate workloads.
            description: Another webhook or a policy may be refusing. The ScaleFailed events give the cause.
        - alert: ServicepodsWebhookMissed
          expr: sum by (namespace) (increase(servicepods_late_enrollments_total{ {{- $ours -}} }[30m])) > 0
          labels:
            severity: warning
          annotations:
            summary: Services are being admitted without the servicepods webhook.
            description: The webhook fails open, so nobody sees an error. Run servicepods doctor.
        - alert: ServicepodsCertificateExpiring
          expr: min by (namespace) (servicepods_certificate_expiration_timestamp_seconds{ {{- $ours -}} }) - time() < 7 * 86400
          for: 15m
          labels:
            severity: warning
          annotations:
            summary: The serving certificate of servicepods expires within a week.
            description: Its renewal is overdue. Run servicepods doctor.
        {{- if .Values.metrics.prometheusRule.notServing }}
        - alert: ServicepodsServicesNotServing
          {{- $faults := "SelectorMismatch|PodsRefused|ImagePullFailed|ConfigError|CrashLooping|Unschedulable|PortMismatch|Stuck|NotReady" }}
          # The window bridges a change of leader, and the moments in which a crashing pod runs.
          expr: max by (namespace, reason) (max_over_time(servicepods_services_not_serving{ {{- $ours }}, reason=~"{{ $faults }}"}[5m])) > 0
          for: 20m
          labels:
            severity: warning
          annotations:
            summary: Services have not been serving for a quarter of an hour, for the reason {{ "{{ $labels.reason }}" }}.
            description: The fault is the application's. servicepods status -A names the Services.
        {{- end }}
{{- end }}
