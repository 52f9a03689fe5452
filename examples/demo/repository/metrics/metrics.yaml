apiVersion: apps/v1
kind: Deployment
metadata:
  name: metrics
spec:
  replicas: 1
  selector:
    matchLabels: { app: metrics }
  template:
    metadata:
      labels: { app: metrics }
    spec:
      containers:
        - name: metrics
          image: sandbox.invalid/metrics:v1
---
apiVersion: v1
kind: Service
metadata:
  name: metrics
spec:
  selector: { app: metrics }
  ports: [{ port: 80 }]
