apiVersion: v1
kind: Secret
metadata:
  name: ${binding.name}
stringData:
  password: ${binding.secrets.password}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: ${binding.name}-bind
spec:
  backoffLimit: 3
  activeDeadlineSeconds: 120
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 1
      containers:
        - name: psql
          image: ${values.image}
          command: [psql, --no-psqlrc, --quiet, --output=/dev/null, --file=/scripts/bind.sql]
          env:
            - { name: PGHOST, value: "${outputs.address}" }
            - { name: PGUSER, value: postgres }
            - { name: PGDATABASE, value: "${parameters.database}" }
            - { name: PGCONNECT_TIMEOUT, value: "10" }
            - name: PGPASSWORD
              valueFrom:
                secretKeyRef: { name: "${instance.name}", key: password }
            - { name: ROLE, value: "${binding.name}" }
            - name: ROLE_PASSWORD
              valueFrom:
                secretKeyRef: { name: "${binding.name}", key: password }
            - { name: CONNECTION_LIMIT, value: "${parameters.connections_per_binding}" }
            - { name: READ_ONLY, value: "${binding.parameters.read_only}" }
          volumeMounts:
            - { name: scripts, mountPath: /scripts }
      volumes:
        - name: scripts
          configMap: { name: "${instance.name}" }
