# What the built-in platform knows: `evalkeeper platform load catalog.yaml`.
projects:
  - {name: support-bot, schema: gdi_text_v1, metrics: [llm.rouge]}
datasets:
  # Forty made-up questions to a made-up shop, model-written and model-labelled.
  - {name: golden, project: support-bot, file: golden.csv, columns: {prompt: question}}
connections:
  # python -m evalkeeper.sandbox.bot --port 8001 --release 1.0
  - {id: bot-v1, url: "http://127.0.0.1:8001/v1", model: faq-bot}
  # python -m evalkeeper.sandbox.bot --port 8002 --release 2.0
  - {id: bot-v2, url: "http://127.0.0.1:8002/v1", model: faq-bot}
