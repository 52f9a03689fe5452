apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: greeter
  namespace: fairlead
spec:
  project: default
  source:
    repoURL: https://example.com/your/repository.git
    targetRevision: main
    path: app
    plugin:
      name: helmfile
      env:
        - name: ENVIRONMENT
          value: production
  destination:
    server: https://kubernetes.default.svc
    namespace: greeter
  syncPolicy:
    automated:
      prune: true
    syncOptions:
      - CreateNamespace=true
