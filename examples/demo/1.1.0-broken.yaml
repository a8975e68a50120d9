# Three slips that look harmless in review: a renamed field, a new maximum, and tidier labels in the selector.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: hives.apiary.example.com
spec:
  group: apiary.example.com
  scope: Namespaced
  names: { kind: Hive, plural: hives }
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                frames: { type: integer, minimum: 1, maximum: 10 }
                queenName: { type: string }
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: beekeeper
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: beekeeper
rules:
  - apiGroups: [apiary.example.com]
    resources: [hives]
    verbs: [get, list, watch, update, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: beekeeper
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: beekeeper }
subjects:
  - { kind: ServiceAccount, name: beekeeper, namespace: apiary }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: beekeeper
spec:
  replicas: 2
  selector:
    matchLabels: { app.kubernetes.io/name: beekeeper }
  template:
    metadata:
      labels: { app.kubernetes.io/name: beekeeper }
    spec:
      serviceAccountName: beekeeper
      containers:
        - name: manager
          image: registry.example/beekeeper:1.1.0
