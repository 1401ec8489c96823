# A dataset in git, loaded before the gate of the same sync. The namespace needs the Secret evalkeeper-token.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - load.yaml
  - gate.yaml
configMapGenerator:
  # Its name ends in a hash of the files, so a changed dataset makes the Application out of sync.
  - name: eval-catalog
    files: [catalog.yaml, smoke.csv]
    options:
      annotations:
        argocd.argoproj.io/sync-wave: "-5"
        # A client-side apply copies the data into an annotation, which holds only 256 KiB.
        argocd.argoproj.io/sync-options: ServerSideApply=true
