apiVersion: apps/v1
kind: Deployment
metadata:
  name: catalog
spec:
  replicas: 1
  selector:
    matchLabels: { app: catalog }
  template:
    metadata:
      labels: { app: catalog }
    spec:
      containers:
        - name: catalog
          image: sandbox.invalid/catalog:v1
          envFrom:
            - configMapRef: { name: catalog }
          volumeMounts:
            - { name: pictures, mountPath: /pictures }
      volumes:
        - name: pictures
          persistentVolumeClaim: { claimName: pictures }
---
apiVersion: v1
kind: Service
metadata:
  name: catalog
spec:
  selector: { app: catalog }
  ports: [{ port: 80 }]
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: catalog
data:
  PAGE_SIZE: "24"
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: pictures
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: { storage: 1Gi }
