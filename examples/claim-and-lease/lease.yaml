# RBAC cannot limit `create` to one name. With its Lease declared here, the workload needs no such right.
# Argo CD leaves Leases out of a sync. Fairlead creates this one, and later syncs leave its holder alone.
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  name: web-leader
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: web
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: web-leader
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [web-leader]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: web-leader
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: web-leader
subjects:
  # With no namespace, this is the account in the binding's own.
  - kind: ServiceAccount
    name: web
