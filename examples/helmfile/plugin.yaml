# Renders any folder that has a helmfile. docs/guides/plugins.md shows how to use it.
apiVersion: argoproj.io/v1alpha1
kind: ConfigManagementPlugin
metadata:
  name: helmfile
spec:
  discover:
    fileName: helmfile.yaml*
  generate:
    command: [sh, -c]
    args:
      - >-
        exec helmfile template --quiet --include-crds
        --namespace "$ARGOCD_APP_NAMESPACE"
        --environment "${ARGOCD_ENV_ENVIRONMENT:-default}"
        ${KUBE_VERSION:+--kube-version "$KUBE_VERSION"}
        ${KUBE_API_VERSIONS:+--args "--api-versions=$KUBE_API_VERSIONS"}
