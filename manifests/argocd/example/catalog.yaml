# For the built-in platform, after manifests/examples/faq/catalog.yaml.
connections:
  - {id: candidate, url: "http://faq-bot-candidate.faq-bot.svc:8000/v1", model: faq-bot}
