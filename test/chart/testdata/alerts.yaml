# Cases for promtool test rules. A check without exp_samples expects no alert to fire.
rule_files: [rules.yaml]
tests:
  - name: one replica is down, then every replica, then one is back
    interval: 1m
    input_series:
      - series: 'up{job="servicepods-metrics", namespace="ops", pod="a"}'
        values: 1x4 0x20 1x5
      - series: 'up{job="servicepods-metrics", namespace="ops", pod="b"}'
        values: 1x14 0x15
    promql_expr_test:
      - eval_time: 14m
        expr: &firing count without (alertstate, job) (ALERTS{alertstate="firing"})
      - eval_time: 19m
        expr: *firing
      - eval_time: 21m
        expr: *firing
        exp_samples:
          - labels: '{alertname="ServicepodsDown", severity="critical", namespace="ops"}'
            value: 1
      - eval_time: 28m
        expr: *firing
  - name: the replicas are gone from service discovery
    interval: 1m
    input_series:
      - series: 'up{job="servicepods-metrics", namespace="ops", pod="a"}'
        values: 1x4 stale
    promql_expr_test:
      - eval_time: 4m
        expr: *firing
      - eval_time: 11m
        expr: *firing
        exp_samples:
          - labels: '{alertname="ServicepodsDown", severity="critical", namespace="ops"}'
            value: 1
  - name: a hand-over, then no leader
    interval: 1m
    input_series:
      - series: 'up{job="servicepods-metrics", namespace="ops", pod="a"}'
        values: 1x90
      - series: 'leader_election_master_status{job="servicepods-metrics", namespace="ops", pod="a"}'
        values: 1x4 0x30
      - series: 'leader_election_master_status{job="servicepods-metrics", namespace="ops", pod="b"}'
        values: 0x5 1x9 0x20
    promql_expr_test:
      - eval_time: 15m
        expr: *firing
      - eval_time: 22m
        expr: *firing
        exp_samples:
          - labels: '{alertname="ServicepodsNoLeader", severity="critical", namespace="ops"}'
            value: 1
  - name: a clean-up that never ends
    interval: 1m
    input_series:
      - series: 'up{job="servicepods-metrics", namespace="ops", pod="a"}'
        values: 1x90
      - series: 'servicepods_oldest_pending_cleanup_seconds{job="servicepods-metrics", namespace="ops", pod="a"}'
        values: 0+60x30
    promql_expr_test:
      - eval_time: 10m
        expr: *firing
      - eval_time: 17m
        expr: *firing
        exp_samples:
          - labels: '{alertname="ServicepodsCleanupStuck", severity="warning", namespace="ops"}'
            value: 1
  - name: one failed deletion, and creations that fail every quarter of an hour
    interval: 1m
    input_series:
      - series: 'up{job="servicepods-metrics", namespace="ops", pod="a"}'
        values: 1x90
      - series: 'servicepods_pod_write_failures_total{job="servicepods-metrics", namespace="ops", pod="a", verb="delete"}'
        values: 0x4 1x85
      - series: 'servicepods_pod_write_failures_total{job="servicepods-metrics", namespace="ops", pod="a", verb="create"}'
        values: 0x4 1x14 2x14 3x14 4x14
    promql_expr_test:
      - eval_time: 20m
        expr: *firing
      - eval_time: 40m
        expr: *firing
        exp_samples:
          - labels: '{alertname="ServicepodsPodWritesFailing", severity="warning", namespace="ops", verb="create"}'
            value: 1
  - name: a scale-down that keeps being refused
    interval: 1m
    input_series:
      - series: 'up{job="servicepods-metrics", namespace="ops", pod="a"}'
        values: 1x90
      - series: 'servicepods_workload_write_failures_total{job="servicepods-metrics", namespace="ops", pod="a"}'
        values: 0+1x90
    promql_expr_test:
      - eval_time: 25m
        expr: *firing
      - eval_time: 40m
        expr: *firing
        exp_samples:
          - labels: '{alertname="ServicepodsWorkloadWritesFailing", severity="warning", namespace="ops"}'
            value: 1
  - name: a Service that the webhook missed
    interval: 1m
    input_series:
      - series: 'up{job="servicepods-metrics", namespace="ops", pod="a"}'
        values: 1x90
      - series: 'servicepods_late_enrollments_total{job="servicepods-metrics", namespace="ops", pod="a"}'
        values: 0x4 1x60
    promql_expr_test:
      - eval_time: 4m
        expr: *firing
      - eval_time: 6m
        expr: *firing
        exp_samples:
          - labels: '{alertname="ServicepodsWebhookMissed", severity="warning", namespace="ops"}'
            value: 1
      - eval_time: 40m
        expr: *firing
  - name: one replica keeps a certificate that has a week and ten minutes left
    interval: 1m
    input_series:
      - series: 'up{job="servicepods-metrics", namespace="ops", pod="a"}'
        values: 1x90
      - series: 'servicepods_certificate_expiration_timestamp_seconds{job="servicepods-metrics", namespace="ops", pod="a"}'
        values: 7776000x40
      - series: 'servicepods_certificate_expiration_timestamp_seconds{job="servicepods-metrics", namespace="ops", pod="b"}'
        values: 605400x40
    promql_expr_test:
      - eval_time: 20m
        expr: *firing
      - eval_time: 30m
        expr: *firing
        exp_samples:
          - labels: '{alertname="ServicepodsCertificateExpiring", severity="warning", namespace="ops"}'
            value: 1
  - name: a watch fails for a moment, and another for good
    interval: 1m
    input_series:
      - series: 'up{job="servicepods-metrics", namespace="ops", pod="a"}'
        values: 1x90
      - series: 'servicepods_watch_failing{job="servicepods-metrics", namespace="ops", pod="a", kind="Pod"}'
        values: 0 1x2 0x30
      - series: 'servicepods_watch_failing{job="servicepods-metrics", namespace="ops", pod="a", kind="DaemonSet"}'
        values: 0x9 1x30
    promql_expr_test:
      - eval_time: 14m
        expr: *firing
      - eval_time: 16m
        expr: *firing
        exp_samples:
          - labels: '{alertname="ServicepodsWatchFailing", severity="critical", namespace="ops", kind="DaemonSet"}'
            value: 1
  - name: one request is forbidden, and another every time
    interval: 1m
    input_series:
      - series: 'up{job="servicepods-metrics", namespace="ops", pod="a"}'
        values: 1x90
      - series: 'servicepods_forbidden_requests_total{job="servicepods-metrics", namespace="ops", pod="a", verb="get", resource="pods"}'
        values: 0 1x40
      - series: 'servicepods_forbidden_requests_total{job="servicepods-metrics", namespace="ops", pod="a", verb="patch", resource="services"}'
        values: 0x9 1+1x30
    promql_expr_test:
      - eval_time: 15m
        expr: *firing
      - eval_time: 22m
        expr: *firing
        exp_samples:
          - labels: '{alertname="ServicepodsRightMissing", severity="critical", namespace="ops", verb="patch", resource="services"}'
            value: 1
  - name: a policy comes just after the controller, and a binding is deleted later
    interval: 1m
    input_series:
      - series: 'up{job="servicepods-metrics", namespace="ops", pod="a"}'
        values: 1x90
      - series: 'servicepods_guard_missing{job="servicepods-metrics", namespace="ops", pod="a", kind="ValidatingAdmissionPolicy", name="servicepods-services"}'
        values: 1x1 0x30
      - series: 'servicepods_guard_missing{job="servicepods-metrics", namespace="ops", pod="a", kind="ValidatingAdmissionPolicyBinding", name="servicepods-services"}'
        values: 0x9 1x9 0x10
    promql_expr_test:
      - eval_time: 2m
        expr: *firing
      - eval_time: 14m
        expr: *firing
      - eval_time: 16m
        expr: *firing
        exp_samples:
          - labels: '{alertname="ServicepodsGuardMissing", severity="critical", namespace="ops", kind="ValidatingAdmissionPolicyBinding", name="servicepods-services"}'
            value: 1
      - eval_time: 21m
        expr: *firing
  - name: faults last, beside states that are no fault
    interval: 1m
    input_series:
      - series: 'up{job="servicepods-metrics", namespace="ops", pod="a"}'
        values: 1x90
      - series: 'servicepods_services_not_serving{job="servicepods-metrics", namespace="ops", pod="a", reason="SelectorMismatch"}'
        values: 2x30 0x20
      - series: 'servicepods_services_not_serving{job="servicepods-metrics", namespace="ops", pod="a", reason="PodsRefused"}'
        values: 2x30 0x20
      - series: 'servicepods_services_not_serving{job="servicepods-metrics", namespace="ops", pod="a", reason="ImagePullFailed"}'
        values: 2x30 0x20
      - series: 'servicepods_services_not_serving{job="servicepods-metrics", namespace="ops", pod="a", reason="ConfigError"}'
        values: 2x30 0x20
      - series: 'servicepods_services_not_serving{job="servicepods-metrics", namespace="ops", pod="a", reason="CrashLooping"}'
        values: 2x30 0x20
      - series: 'servicepods_services_not_serving{job="servicepods-metrics", namespace="ops", pod="a", reason="Unschedulable"}'
        values: 2x30 0x20
      - series: 'servicepods_services_not_serving{job="servicepods-metrics", namespace="ops", pod="a", reason="PortMismatch"}'
        values: 2x30 0x20
      - series: 'servicepods_services_not_serving{job="servicepods-metrics", namespace="ops", pod="a", reason="Stuck"}'
        values: 2x30 0x20
      - series: 'servicepods_services_not_serving{job="servicepods-metrics", namespace="ops", pod="a", reason="NotReady"}'
        values: 2x30 0x20
      - series: 'servicepods_services_not_serving{job="servicepods-metrics", namespace="ops", pod="a", reason="NoPods"}'
        values: 2x30 0x20
      - series: 'servicepods_services_not_serving{job="servicepods-metrics", namespace="ops", pod="a", reason="ScaledToZero"}'
        values: 2x30 0x20
      - series: 'servicepods_services_not_serving{job="servicepods-metrics", namespace="ops", pod="a", reason="Starting"}'
        values: 2x30 0x20
      - series: 'servicepods_services_not_serving{job="servicepods-metrics", namespace="ops", pod="a", reason="Finished"}'
        values: 2x30 0x20
      - series: 'servicepods_services_not_serving{job="servicepods-metrics", namespace="ops", pod="a", reason="CreationDisabled"}'
        values: 2x30 0x20
    promql_expr_test:
      - eval_time: 19m
        expr: *firing
      - eval_time: 21m
        expr: *firing
        exp_samples:
          - labels: '{alertname="ServicepodsServicesNotServing", severity="warning", namespace="ops", reason="SelectorMismatch"}'
            value: 1
          - labels: '{alertname="ServicepodsServicesNotServing", severity="warning", namespace="ops", reason="PodsRefused"}'
            value: 1
          - labels: '{alertname="ServicepodsServicesNotServing", severity="warning", namespace="ops", reason="ImagePullFailed"}'
            value: 1
          - labels: '{alertname="ServicepodsServicesNotServing", severity="warning", namespace="ops", reason="ConfigError"}'
            value: 1
          - labels: '{alertname="ServicepodsServicesNotServing", severity="warning", namespace="ops", reason="CrashLooping"}'
            value: 1
          - labels: '{alertname="ServicepodsServicesNotServing", severity="warning", namespace="ops", reason="Unschedulable"}'
            value: 1
          - labels: '{alertname="ServicepodsServicesNotServing", severity="warning", namespace="ops", reason="PortMismatch"}'
            value: 1
          - labels: '{alertname="ServicepodsServicesNotServing", severity="warning", namespace="ops", reason="Stuck"}'
            value: 1
          - labels: '{alertname="ServicepodsServicesNotServing", severity="warning", namespace="ops", reason="NotReady"}'
            value: 1
      - eval_time: 37m
        expr: *firing
  - name: one fault passes, and one comes and goes and outlasts a leader
    interval: 1m
    input_series:
      - series: 'up{job="servicepods-metrics", namespace="ops", pod="a"}'
        values: 1x90
      - series: 'servicepods_services_not_serving{job="servicepods-metrics", namespace="ops", pod="a", reason="Unschedulable"}'
        values: 1x12 0x3 stale
      - series: 'servicepods_services_not_serving{job="servicepods-metrics", namespace="ops", pod="a", reason="CrashLooping"}'
        values: 1x4 0 1x4 0 1x2 stale
      - series: 'servicepods_services_not_serving{job="servicepods-metrics", namespace="ops", pod="b", reason="CrashLooping"}'
        values: _x16 1x20
    promql_expr_test:
      - eval_time: 21m
        expr: *firing
        exp_samples:
          - labels: '{alertname="ServicepodsServicesNotServing", severity="warning", namespace="ops", reason="CrashLooping"}'
            value: 1
