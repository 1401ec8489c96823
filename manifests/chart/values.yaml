image:
  # No image is published: build the Dockerfile, and push it where your cluster can pull it.
  repository: localhost/evalkeeper
  # Default: the chart's appVersion. Quote one that is all digits, or give it with --set-string.
  tag: ""
  # As in sha256:…. It outranks the tag.
  digest: ""
  # Default: Kubernetes' own.
  pullPolicy: ""
  # Names of Secrets.
  pullSecrets: []

# An existing Secret with the platform's token. The chart makes none: a random one would differ at every render.
tokenSecret:
  name: evalkeeper-token
  key: token

# Watch only the release's namespace, with no cluster-wide right but to its own webhook configuration.
namespaced: false

# Leave user and group ids to OpenShift.
openshift: false

crds:
  # Install the CRDs and upgrade them with the release. Default: yes, unless `namespaced`.
  install: null
  # Leave them on uninstall. Deleting a CRD deletes every object of its kind.
  keep: true

userRoles:
  # Add our kinds to Kubernetes' view, edit and admin roles. Default: yes, unless `namespaced`.
  install: null

# For every object. Selectors never change.
commonLabels: {}

operator:
  replicas: 2
  # Marks our records on the platform. Default: the UID of the release's namespace.
  ownerId: ""
  logLevel: info
  # The right to get Secrets by name: an EvalConnection's keys, an EvalPlatform's token, and those that gated pods read.
  # Without it, a gate releases no Deployment that refers to a Secret.
  readSecrets: true
  # The right to make Services, which only an EvalGate with a candidateService needs.
  candidateServices: false
  # The API server calls the gate's webhooks on this port. The firewalls of GKE and EKS let it reach 10250.
  webhookPort: 10250
  metricsPort: 8080
  # Set this where the API server cannot reach pod addresses, as on EKS with a custom CNI. Both ports must be free on the nodes.
  hostNetwork: false
  # For 10,000 objects.
  resources:
    requests: {cpu: 100m, memory: 192Mi}
    limits: {memory: 512Mi}
  extraArgs: []
  extraEnv: []
  extraVolumes: []
  extraVolumeMounts: []
  podLabels: {}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  # Default: across nodes, where there are several.
  topologySpreadConstraints: []
  priorityClassName: ""

# The operator's default platform.
platform:
  # sqlite or postgres: the built-in platform. hosted: an AIP at `hosted.url`. none: each config names an EvalPlatform.
  type: sqlite
  workspaceId: ""
  hosted:
    url: ""
  sqlite:
    size: 10Gi
    # Default: the cluster's.
    storageClass: ""
    # A PersistentVolumeClaim of your own, in place of the chart's.
    existingClaim: ""
  postgres:
    replicas: 2
    # An existing Secret with the database's URL.
    urlSecret:
      name: evalkeeper-database
      key: url

  # The groups that may reach the built-in platform through the API server, to read the rows of EvalRuns that they may read.
  rowReaders: ["system:authenticated"]

  # The rest is for the built-in platform's pods.
  # A Secret with the variables that connections name in api_key_env. It need not exist.
  modelKeysSecret: evalkeeper-model-keys
  # The only hosts that a namespace's EvalConnections and EvalDatasets may name: names, "*.suffix" and CIDR ranges.
  # Empty allows any host. Link-local, loopback and cloud metadata addresses are refused either way.
  allowHosts: []
  resources:
    requests: {cpu: 250m, memory: 384Mi}
    limits: {memory: 2Gi}
  extraArgs: []
  extraEnv: []
  extraVolumes: []
  extraVolumeMounts: []
  podLabels: {}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  # Default on PostgreSQL: across nodes, where there are several.
  topologySpreadConstraints: []
  priorityClassName: ""

# `evalkeeper dashboard`, behind the Service evalkeeper-dashboard. It holds no rights, and uses each caller's token.
dashboard:
  enabled: false
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {memory: 512Mi}
  podLabels: {}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""

monitoring:
  # Where the alerts and Grafana link to. The default fits `evalkeeper dashboard` on your own machine.
  dashboardUrl: http://localhost:8484
  # These two need the Prometheus Operator's CRDs. `labels` are those by which your Prometheus selects them.
  serviceMonitor:
    enabled: false
    labels: {}
  alerts:
    enabled: false
    labels: {}
  # A ConfigMap for Grafana's sidecar.
  dashboard:
    enabled: false
    labels: {grafana_dashboard: "1"}
