apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: ${instance.name}
spec:
  accessModes: [ReadWriteOnce]
  storageClassName: ${parameters.storage_class}
  resources:
    requests:
      storage: ${parameters.storage}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: ${instance.name}
spec:
  serviceName: ${instance.name}
  # An ordered set never replaces a pod that is not ready, so it could not go back from a bad update.
  podManagementPolicy: Parallel
  selector:
    matchLabels: &labels
      app.kubernetes.io/instance: ${instance.name}
  template:
    metadata:
      labels: *labels
    spec:
      automountServiceAccountToken: false
      containers:
        - name: postgres
          image: ${values.image}
          command: [docker-entrypoint.sh, postgres, -c, max_connections=$(MAX_CONNECTIONS)]
          env:
            - { name: PGDATA, value: /var/lib/postgresql/data/pgdata }
            - { name: POSTGRES_DB, value: "${parameters.database}" }
            - { name: MAX_CONNECTIONS, value: "${parameters.max_connections}" }
            - name: POSTGRES_PASSWORD
              valueFrom:
                secretKeyRef: { name: "${instance.name}", key: password }
          readinessProbe:
            exec:
              command: [pg_isready, --host=127.0.0.1, --username=postgres]
            periodSeconds: 2
            timeoutSeconds: 5
          volumeMounts:
            - { name: data, mountPath: /var/lib/postgresql/data }
      volumes:
        - name: data
          persistentVolumeClaim: { claimName: "${instance.name}" }
