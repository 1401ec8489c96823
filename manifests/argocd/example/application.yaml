apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: faq-bot
  namespace: argocd
  finalizers: [resources-finalizer.argocd.argoproj.io]
spec:
  project: default
  source:
    repoURL: https://git.example.com/team/faq-bot.git  # with a copy of manifests/examples/gate in app/
    path: app
    targetRevision: main
  destination:
    server: https://kubernetes.default.svc
    namespace: faq-bot
  syncPolicy:
    automated: {prune: true, selfHeal: true}
    syncOptions: [CreateNamespace=true]
