# The two comments in each dashboard_url mark the part that manifests/dashboard-url replaces.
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
            summary: No evalkeeper operator is running, so every gated release waits, and no new pod of a gated Deployment can serve.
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
          expr: max by (kind, namespace) (evalkeeper_objects{state="Stalled", kind!="EvalGate"}) > 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.kind }} stalled: kubectl get evals -o wide -n {{ $labels.namespace }}"
            dashboard_url: "{{/*evalkeeper*/}}http://localhost:8484{{/*evalkeeper*/}}/?namespace={{ $labels.namespace }}"
        - alert: EvalkeeperVerdictRed
          expr: max by (namespace, config, phase) (evalkeeper_config_verdict{phase=~"Failed|Error"}) == 1
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: "The latest run of {{ $labels.config }} ended {{ $labels.phase }}: kubectl eval history {{ $labels.config }} -n {{ $labels.namespace }}"
            dashboard_url: "{{/*evalkeeper*/}}http://localhost:8484{{/*evalkeeper*/}}/namespaces/{{ $labels.namespace }}/configs/{{ $labels.config }}"
        # Only a config with the annotation evalkeeper.dev/max-age has a limit. Until its first verdict, its own age counts.
        - alert: EvalkeeperVerdictStale
          expr: |-
            time() - (
              max by (namespace, config) (evalkeeper_config_verdict_timestamp_seconds)
              or max by (namespace, config) (evalkeeper_config_created_timestamp_seconds)
            ) > max by (namespace, config) (evalkeeper_config_max_age_seconds)
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.config }} has had no verdict within its max-age: kubectl get cronjobs,jobs -n {{ $labels.namespace }}"
            dashboard_url: "{{/*evalkeeper*/}}http://localhost:8484{{/*evalkeeper*/}}/namespaces/{{ $labels.namespace }}/configs/{{ $labels.config }}"
        - alert: EvalkeeperReleaseRejected
          expr: max by (namespace, gate, reason) (evalkeeper_gate_state{reason=~"Rejected|ServingFails"}) == 1
          for: 1m
          labels: {severity: warning}
          annotations:
            summary: "The release behind {{ $labels.gate }} fails ({{ $labels.reason }}): kubectl eval report gate/{{ $labels.gate }} -n {{ $labels.namespace }}"
            dashboard_url: "{{/*evalkeeper*/}}http://localhost:8484{{/*evalkeeper*/}}/namespaces/{{ $labels.namespace }}/gates/{{ $labels.gate }}"
        - alert: EvalkeeperGateOverridden
          expr: max by (namespace, gate) (evalkeeper_gate_overridden) == 1
          labels: {severity: warning}
          annotations:
            summary: "A release serves past {{ $labels.gate }} by an override: kubectl describe evalgate {{ $labels.gate }} -n {{ $labels.namespace }}"
            dashboard_url: "{{/*evalkeeper*/}}http://localhost:8484{{/*evalkeeper*/}}/namespaces/{{ $labels.namespace }}/gates/{{ $labels.gate }}"
        - alert: EvalkeeperGateStalled
          expr: max by (namespace, gate, reason) (evalkeeper_gate_state{state="Stalled", reason!~"Rejected|ServingFails"}) == 1
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.gate }} is stalled ({{ $labels.reason }}): kubectl describe evalgate {{ $labels.gate }} -n {{ $labels.namespace }}"
            dashboard_url: "{{/*evalkeeper*/}}http://localhost:8484{{/*evalkeeper*/}}/namespaces/{{ $labels.namespace }}/gates/{{ $labels.gate }}"
        # The window bridges an operator that keeps restarting. One that stays down has no series, and EvalkeeperDown fires.
        - alert: EvalkeeperPodsWaiting
          expr: min by (namespace, gate) (min_over_time(evalkeeper_gate_pods{state="waiting"}[3m])) > 0
          for: 7m
          labels: {severity: critical}
          annotations:
            summary: "Pods wait for a decision of {{ $labels.gate }}, which cannot score them or does not exist: kubectl eval doctor -n {{ $labels.namespace }}"
            dashboard_url: "{{/*evalkeeper*/}}http://localhost:8484{{/*evalkeeper*/}}/namespaces/{{ $labels.namespace }}/gates/{{ $labels.gate }}"
        # Retries move pods between these two states.
        - alert: EvalkeeperScoringSlow
          expr: |-
            sum by (namespace, gate) (max by (namespace, gate, state) (evalkeeper_gate_pods{state=~"scoring|waiting"})) > 0
            and max by (namespace, gate) (max_over_time(evalkeeper_gate_pods{state="scoring"}[10m])) > 0
          for: 1h
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.gate }} has been scoring pods for an hour: kubectl get evalruns -l evalkeeper.dev/gate={{ $labels.gate }} -n {{ $labels.namespace }}"
            dashboard_url: "{{/*evalkeeper*/}}http://localhost:8484{{/*evalkeeper*/}}/namespaces/{{ $labels.namespace }}/gates/{{ $labels.gate }}"
