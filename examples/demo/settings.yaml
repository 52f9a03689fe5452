# `npm run demo` adds the Secret argocd-secret, with a random password for admin and developer.
apiVersion: argoproj.io/v1alpha1
kind: AppProject
metadata:
  name: shop
  namespace: fairlead
spec:
  description: What customers use
  sourceRepos: [REPOSITORY]
  destinations:
    - { name: in-cluster, namespace: shop }
    - { name: in-cluster, namespace: billing }
    - { name: in-cluster, namespace: "search-*" }
  clusterResourceWhitelist:
    - { group: "", kind: Namespace }
---
apiVersion: argoproj.io/v1alpha1
kind: AppProject
metadata:
  name: platform
  namespace: fairlead
spec:
  description: What the shop runs on
  sourceRepos: [REPOSITORY]
  destinations:
    - { name: in-cluster, namespace: fairlead }
    - { name: in-cluster, namespace: platform }
  clusterResourceWhitelist:
    - { group: "", kind: Namespace }
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: argocd-cm
  namespace: fairlead
data:
  accounts.developer: login
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: argocd-rbac-cm
  namespace: fairlead
data:
  policy.csv: |
    p, role:shop, applications, *, shop/*, allow
    p, role:shop, applicationsets, *, shop/*, allow
    p, role:shop, logs, get, shop/*, allow
    g, developer, role:shop
