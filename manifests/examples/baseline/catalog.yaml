# For the built-in platform, after manifests/examples/faq/catalog.yaml.
connections:
  # python -m evalkeeper.sandbox.bot --port 8003 --release 1.2
  - {id: bot-v1.2, url: "http://127.0.0.1:8003/v1", model: faq-bot}
