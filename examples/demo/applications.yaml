# `npm run demo` makes repository/ a Git repository, and puts its address in the place of REPOSITORY.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: catalog
  namespace: fairlead
  labels: { team: storefront }
spec:
  project: shop
  source: { repoURL: REPOSITORY, targetRevision: main, path: catalog }
  destination: { name: in-cluster, namespace: shop }
  syncPolicy:
    automated: { prune: true, selfHeal: true }
    syncOptions: [CreateNamespace=true]
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: cart
  namespace: fairlead
  labels: { team: storefront }
  annotations:
    fairlead.dev/depends-on: catalog
spec:
  project: shop
  source: { repoURL: REPOSITORY, targetRevision: main, path: cart }
  destination: { name: in-cluster, namespace: shop }
  syncPolicy:
    automated: { prune: true, selfHeal: true }
    syncOptions: [CreateNamespace=true]
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: checkout
  namespace: fairlead
  labels: { team: payments }
  annotations:
    fairlead.dev/depends-on: catalog
spec:
  project: shop
  source: { repoURL: REPOSITORY, targetRevision: main, path: checkout }
  destination: { name: in-cluster, namespace: shop }
  syncPolicy:
    automated: { prune: true, selfHeal: true }
    syncOptions: [CreateNamespace=true]
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: billing
  namespace: fairlead
  labels: { team: payments }
spec:
  project: shop
  source: { repoURL: REPOSITORY, targetRevision: main, path: billing }
  destination: { name: in-cluster, namespace: billing }
  syncPolicy:
    syncOptions: [CreateNamespace=true]
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: platform
  namespace: fairlead
  labels: { team: platform }
spec:
  project: platform
  source: { repoURL: REPOSITORY, targetRevision: main, path: platform }
  destination: { name: in-cluster, namespace: fairlead }
  syncPolicy:
    automated: { prune: true, selfHeal: true }
    syncOptions: [CreateNamespace=true]
---
apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata:
  name: search
  namespace: fairlead
spec:
  goTemplate: true
  generators:
    - list:
        elements:
          - { place: staging, stage: staging, soak: 3s }
          - { place: europe, stage: production, soak: 0s }
          - { place: america, stage: production, soak: 0s }
  strategy:
    type: RollingSync
    rollingSync:
      steps:
        - matchExpressions: [{ key: stage, operator: In, values: [staging] }]
        - matchExpressions: [{ key: stage, operator: In, values: [production] }]
  template:
    metadata:
      name: "search-{{.place}}"
      labels: { team: storefront, stage: "{{.stage}}" }
      annotations:
        fairlead.dev/soak: "{{.soak}}"
    spec:
      project: shop
      source: { repoURL: REPOSITORY, targetRevision: main, path: search }
      destination: { name: in-cluster, namespace: "search-{{.place}}" }
      syncPolicy:
        automated: { prune: true, selfHeal: true }
        syncOptions: [CreateNamespace=true]
