# The sidecar for `fairlead install --sidecar`. Argo CD's repo-server takes the same container and ConfigMap.
containers:
  - name: helmfile
    # Fairlead's own image has helmfile and helm. Put the one that you built here.
    image: fairlead:0.1.0
    command: [tini, --, /var/run/argocd/argocd-cmp-server]
    env:
      - { name: HOME, value: /tmp }
    securityContext:
      runAsNonRoot: true
      runAsUser: 999
      allowPrivilegeEscalation: false
      readOnlyRootFilesystem: true
      capabilities: { drop: [ALL] }
    volumeMounts:
      - { name: var-files, mountPath: /var/run/argocd }
      - { name: plugins, mountPath: /home/argocd/cmp-server/plugins }
      - { name: helmfile-config, mountPath: /home/argocd/cmp-server/config/plugin.yaml, subPath: plugin.yaml }
      - { name: helmfile-tmp, mountPath: /tmp }
volumes:
  - { name: helmfile-config, configMap: { name: helmfile-plugin } }
  - { name: helmfile-tmp, emptyDir: {} }
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: helmfile-plugin
data:
  plugin.yaml: |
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
