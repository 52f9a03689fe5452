apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: gateway
  namespace: fairlead
  labels: { team: platform }
  annotations:
    argocd.argoproj.io/sync-wave: "0"
spec:
  project: platform
  source: { repoURL: REPOSITORY, targetRevision: main, path: gateway }
  destination: { name: in-cluster, namespace: platform }
  syncPolicy:
    automated: { prune: true, selfHeal: true }
    syncOptions: [CreateNamespace=true]
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: metrics
  namespace: fairlead
  labels: { team: platform }
  annotations:
    argocd.argoproj.io/sync-wave: "1"
spec:
  project: platform
  source: { repoURL: REPOSITORY, targetRevision: main, path: metrics }
  destination: { name: in-cluster, namespace: platform }
  syncPolicy:
    automated: { prune: true, selfHeal: true }
    syncOptions: [CreateNamespace=true]
