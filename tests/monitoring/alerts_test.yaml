rule_files: [rules.yaml]
evaluation_interval: 1m
tests:
  - name: all is well
    interval: 1m
    input_series:
      - {series: evalkeeper_queue_depth, values: 0 500 0x60}
      - {series: 'evalkeeper_reconciles_total{kind="EvalRun", result="stale"}', values: 0+5x60}
      - {series: 'evalkeeper_platform_requests_total{platform="default", code="404"}', values: 0+9x60}
      - {series: 'evalkeeper_platform_requests_total{platform="default", code="503"}', values: 0+1x60}
      - {series: 'evalkeeper_objects{kind="EvalConfig", namespace="a", state="Ready"}', values: 3x60}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 30m, exp_samples: []}
  - name: no operator
    interval: 1m
    input_series:
      - {series: evalkeeper_queue_depth, values: 0 0 stale}
    alert_rule_test:
      - eval_time: 10m
        alertname: EvalkeeperDown
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "No evalkeeper operator is at work, so every gated release waits."}
  - name: trouble
    interval: 1m
    input_series:
      - {series: evalkeeper_queue_depth, values: 500x60}
      - {series: 'evalkeeper_reconciles_total{kind="EvalRun", result="error"}', values: 0+1x60}
      - {series: 'evalkeeper_platform_requests_total{platform="a/b", code="0"}', values: 0+9x60}
      - {series: 'evalkeeper_platform_requests_total{platform="a/b", code="200"}', values: 0+1x60}
      - {series: 'evalkeeper_objects{kind="EvalConfig", namespace="a", state="Stalled"}', values: 1x60}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="EvalkeeperQueueBackedUp"}', value: 1}
          - {labels: '{alertname="EvalkeeperReconcileErrors"}', value: 1}
          - {labels: '{alertname="EvalkeeperPlatformFailing"}', value: 1}
          - {labels: '{alertname="EvalkeeperObjectsStalled"}', value: 1}
