# Scores the bot that is serving. The EvalDataset and the EvalConnection are those of ../faq.
apiVersion: evalkeeper.dev/v1alpha1
kind: EvalConfig
metadata:
  name: faq-nightly
  annotations:
    # A day, the run's timeout and some slack. Past it, the alert EvalkeeperVerdictStale fires.
    evalkeeper.dev/max-age: 26h
spec:
  content:
    version: "1"
    project: support-bot
    dataset: golden@v1
    connection_id: bot-v1
    metrics: [llm.rouge]
    thresholds: {llm.rouge: 0.8}
