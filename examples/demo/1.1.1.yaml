# A good next version: an optional field, the permission to run harvests as Jobs, and a new image.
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
                frames: { type: integer, minimum: 1 }
                queen: { type: string }
                harvest: { type: boolean, default: false }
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
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, list, watch, create, delete]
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
    matchLabels: { app: beekeeper }
  template:
    metadata:
      labels: { app: beekeeper }
      annotations:
        # Slows the sandbox's pods down, so that there is progress to watch.
        sandbox.pawl.dev/start-delay: 2s
    spec:
      serviceAccountName: beekeeper
      containers:
        - name: manager
          image: registry.example/beekeeper:1.1.1
