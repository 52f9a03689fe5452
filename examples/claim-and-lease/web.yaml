# The claim's consumer, one wave after it.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  annotations:
    argocd.argoproj.io/sync-wave: "1"
spec:
  # Two pods on different nodes could not share a ReadWriteOnce volume.
  strategy:
    type: Recreate
  selector:
    matchLabels:
      app: web
  template:
    metadata:
      labels:
        app: web
    spec:
      serviceAccountName: web
      containers:
        - name: web
          # To see a failure explained in the sandbox, try sandbox.invalid/web:missing.
          image: nginx:1.29
          readinessProbe:
            tcpSocket:
              port: 80
          volumeMounts:
            - name: data
              mountPath: /usr/share/nginx/html
      volumes:
        - name: data
          persistentVolumeClaim:
            claimName: data
