apiVersion: evalkeeper.dev/v1alpha1
kind: EvalDataset
metadata:
  name: rag-rows
spec:
  project: rag
  # Made-up requests to a made-up shop, model-written and model-labelled.
  configMapRef: {name: rag-rows, key: golden.jsonl}
---
apiVersion: evalkeeper.dev/v1alpha1
kind: EvalConnection
metadata:
  name: rag
spec:
  # The gate puts its candidate pod's address in place of this host and port.
  url: http://rag:8080/ask
  http:
    body: {question: "<< row.prompt >>", top_k: 3}
    response: {text: answer, retrieved_context: "sources[*].id", model: release}
---
apiVersion: evalkeeper.dev/v1alpha1
kind: EvalConfig
metadata:
  name: rag-release
spec:
  content:
    version: "1"
    project: rag
    dataset: rag-rows
    connection_id: rag
    metrics: [llm.rouge, rag.hit_at_k, usage.latency_seconds]
    # The answer is made from the first source alone.
    metric_configs:
      rag.hit_at_k: {k: 1}
    # An answer from an archived page differs by one number, so this alone would pass it.
    thresholds: {llm.rouge: 0.9}
  gates:
    - {metric: rag.hit_at_k, atLeast: 0.9, forEach: topic}
    - {metric: usage.latency_seconds, statistic: p95, atMost: 10}
---
apiVersion: evalkeeper.dev/v1alpha1
kind: EvalGate
metadata:
  name: rag
spec:
  targetRef: {name: rag}
  configRefs:
    - name: rag-release
