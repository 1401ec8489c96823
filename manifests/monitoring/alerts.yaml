apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: evalkeeper
spec:
  groups:
    - name: evalkeeper
      rules:
        - alert: EvalkeeperDown
          expr: absent(evalkeeper_queue_depth)
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: No evalkeeper operator is at work, so every gated release waits.
        - alert: EvalkeeperQueueBackedUp
          expr: max(min_over_time(evalkeeper_queue_depth[5m])) > 100
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: Objects have been waiting for the operator for a quarter of an hour.
        - alert: EvalkeeperReconcileErrors
          expr: sum by (kind) (rate(evalkeeper_reconciles_total{result="error"}[5m])) > 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: "Reconciles of {{ $labels.kind }} keep failing: see the operator's log."
        - alert: EvalkeeperPlatformFailing
          expr: >-
            sum by (platform) (rate(evalkeeper_platform_requests_total{code=~"0|401|403|429|5.."}[5m]))
            / sum by (platform) (rate(evalkeeper_platform_requests_total[5m])) > 0.5
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: Most calls to the platform {{ $labels.platform }} fail.
        - alert: EvalkeeperObjectsStalled
          expr: max by (kind, namespace) (evalkeeper_objects{state="Stalled"}) > 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.kind }} stalled: kubectl get evals -o wide -n {{ $labels.namespace }}"
