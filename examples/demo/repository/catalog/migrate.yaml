apiVersion: batch/v1
kind: Job
metadata:
  name: catalog-migrate
  annotations:
    argocd.argoproj.io/hook: PreSync
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: migrate
          image: sandbox.invalid/catalog:v1
