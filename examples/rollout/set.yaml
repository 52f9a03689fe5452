# docs/guides/rollouts.md makes this folder a Git repository, and puts its address in the place of REPOSITORY.
apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata:
  name: web
  namespace: fairlead
spec:
  goTemplate: true
  generators:
    - list:
        elements:
          - { stage: staging, soak: 3s }
          - { stage: production, soak: 0s }
  strategy:
    type: RollingSync
    rollingSync:
      steps:
        - matchExpressions: [{ key: stage, operator: In, values: [staging] }]
        - matchExpressions: [{ key: stage, operator: In, values: [production] }]
  template:
    metadata:
      name: "web-{{.stage}}"
      labels:
        stage: "{{.stage}}"
      annotations:
        fairlead.dev/soak: "{{.soak}}"
        fairlead.dev/rollback-on-failure: "true"
    spec:
      project: default
      source: { repoURL: REPOSITORY, targetRevision: main, path: app }
      destination: { name: in-cluster, namespace: "{{.stage}}" }
      syncPolicy:
        automated: { prune: true, selfHeal: true }
        syncOptions: [CreateNamespace=true]
