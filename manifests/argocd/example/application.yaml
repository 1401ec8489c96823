apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: faq-bot
  namespace: argocd
  finalizers: [resources-finalizer.argocd.argoproj.io]
spec:
  project: default
  source:
    repoURL: https://git.example.com/team/faq-bot.git  # a repository that holds a copy of app/
    path: app
    targetRevision: main
  destination:
    server: https://kubernetes.default.svc
    namespace: faq-bot
  syncPolicy:
    automated: {prune: true, selfHeal: true}
    # Auto-sync would otherwise retry a failed gate five times.
    retry: {limit: 0}
    syncOptions: [CreateNamespace=true]
