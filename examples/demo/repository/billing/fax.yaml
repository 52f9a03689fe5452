apiVersion: apps/v1
kind: Deployment
metadata:
  name: fax
spec:
  replicas: 1
  selector:
    matchLabels: { app: fax }
  template:
    metadata:
      labels: { app: fax }
    spec:
      containers:
        - name: fax
          image: sandbox.invalid/fax:v1
---
apiVersion: v1
kind: Service
metadata:
  name: fax
spec:
  selector: { app: fax }
  ports: [{ port: 80 }]
