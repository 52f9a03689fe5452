# `npm run demo` puts app/ in a temporary Git repository, and points this Application at it.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: hello
  namespace: fairlead
  finalizers:
    # Deleting the Application deletes its objects.
    - resources-finalizer.argocd.argoproj.io
spec:
  project: default
  source:
    repoURL: https://example.com/your/repository.git
    targetRevision: main
    path: app
  destination:
    server: https://kubernetes.default.svc
    namespace: hello
  syncPolicy:
    automated:
      prune: true
      selfHeal: true
    syncOptions:
      - CreateNamespace=true
