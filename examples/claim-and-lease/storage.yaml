# This class makes a volume only when a pod needs one, as the default classes of EKS, GKE and AKS do.
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: on-first-use
# The sandbox plays any provisioner. On a real cluster, name one that it has.
provisioner: ebs.csi.aws.com
volumeBindingMode: WaitForFirstConsumer
---
# The claim stays Pending until a pod uses it, and that pod is in the next wave. A tool that waits for the claim to
# bind never starts that wave. Fairlead defers the claim, and checks that it binds once the pod exists.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: data
  annotations:
    argocd.argoproj.io/sync-wave: "0"
spec:
  storageClassName: on-first-use
  accessModes: [ReadWriteOnce]
  resources:
    requests:
      storage: 1Gi
