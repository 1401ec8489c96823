apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - configs.yaml
  - candidate.yaml
  - gate.yaml
  - release.yaml
# What is judged and what is released both come from the candidate, so they cannot drift apart.
replacements:
  - source:
      kind: Deployment
      name: faq-bot-candidate
      fieldPath: spec.template.metadata.annotations.[evalkeeper.dev/model]
    targets:
      - select: {kind: EvalRun}
        fieldPaths: [spec.expectModel]
      - select: {kind: EvalRun}
        fieldPaths: [spec.runKey]
        options: {delimiter: "|", index: 0}
      - select: {kind: Deployment, name: faq-bot}
        fieldPaths: ["spec.template.metadata.annotations.[evalkeeper.dev/model]"]
  - source: {kind: Deployment, name: faq-bot-candidate, fieldPath: spec.template.spec.containers.0.image}
    targets:
      - select: {kind: EvalRun}
        fieldPaths: [spec.runKey]
        options: {delimiter: "|", index: 1}
  - source: {kind: Deployment, name: faq-bot-candidate, fieldPath: spec.template.spec}
    targets:
      - select: {kind: Deployment, name: faq-bot}
        fieldPaths: [spec.template.spec]
