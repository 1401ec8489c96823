# Tells kustomize which fields of evalkeeper's kinds name another object, so that they follow when it renames that object.
nameReference:
  - version: v1
    kind: ConfigMap
    fieldSpecs:
      - {group: evalkeeper.dev, kind: EvalDataset, path: spec/configMapRef/name}
  - version: v1
    kind: Secret
    fieldSpecs:
      - {group: evalkeeper.dev, kind: EvalConnection, path: spec/apiKeySecretRef/name}
      - {group: evalkeeper.dev, kind: EvalConnection, path: spec/headers/secretKeyRef/name}
      - {group: evalkeeper.dev, kind: EvalPlatform, path: spec/tokenSecretRef/name}
  - group: evalkeeper.dev
    kind: EvalPlatform
    fieldSpecs:
      - {group: evalkeeper.dev, path: spec/platformRef/name}
  - group: evalkeeper.dev
    kind: EvalDataset
    fieldSpecs:
      - {group: evalkeeper.dev, kind: EvalConfig, path: spec/content/dataset}
  - group: evalkeeper.dev
    kind: EvalConnection
    fieldSpecs:
      - {group: evalkeeper.dev, kind: EvalConfig, path: spec/content/connection_id}
      - {group: evalkeeper.dev, kind: EvalConfig, path: spec/content/judge_connection_id}
  - group: evalkeeper.dev
    kind: EvalConfig
    fieldSpecs:
      - {group: evalkeeper.dev, kind: EvalRun, path: spec/configRef/name}
      - {group: evalkeeper.dev, kind: EvalGate, path: spec/configRefs/name}
  - group: apps
    kind: Deployment
    fieldSpecs:
      - {group: evalkeeper.dev, kind: EvalGate, path: spec/targetRef/name}
  - group: evalkeeper.dev
    kind: EvalGate
    fieldSpecs:
      - {group: apps, kind: Deployment, path: 'spec/template/metadata/labels/evalkeeper.dev\/gate'}
      # A selector that has the label must go on matching it.
      - {group: apps, kind: Deployment, path: 'spec/selector/matchLabels/evalkeeper.dev\/gate'}
      - {version: v1, kind: Service, path: 'spec/selector/evalkeeper.dev\/gate'}
      # A NetworkPolicy names the gate's candidate as its subject, or as a peer.
      - {group: networking.k8s.io, kind: NetworkPolicy, path: 'spec/podSelector/matchLabels/evalkeeper.dev\/candidate'}
      - {group: networking.k8s.io, kind: NetworkPolicy, path: 'spec/ingress/from/podSelector/matchLabels/evalkeeper.dev\/candidate'}
      - {group: networking.k8s.io, kind: NetworkPolicy, path: 'spec/egress/to/podSelector/matchLabels/evalkeeper.dev\/candidate'}
  - group: evalkeeper.dev
    kind: EvalRun
    fieldSpecs:
      - {group: evalkeeper.dev, kind: EvalRun, path: spec/baseline/runRef/name}
