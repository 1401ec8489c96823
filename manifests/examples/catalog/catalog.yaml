# A ConfigMap has no folders, so each file lies beside this one and is listed in kustomization.yaml.
projects:
  - {name: support-bot, schema: gdi_text_v1, metrics: [llm.rouge]}
datasets:
  # Twelve made-up questions to a made-up shop, model-written and model-labelled.
  - {name: smoke, project: support-bot, file: smoke.csv, columns: {prompt: question}}
connections:
  # The candidate of manifests/argocd/example.
  - {id: candidate, url: "http://faq-bot-candidate.faq-bot.svc:8000/v1", model: faq-bot}
