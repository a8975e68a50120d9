apiVersion: batch/v1
kind: Job
metadata:
  name: ${binding.name}-unbind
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
          command: [psql, --no-psqlrc, --quiet, --output=/dev/null, --file=/scripts/unbind.sql]
          env:
            - { name: PGHOST, value: "${outputs.address}" }
            - { name: PGUSER, value: postgres }
            - { name: PGDATABASE, value: "${parameters.database}" }
            - { name: PGCONNECT_TIMEOUT, value: "10" }
            - name: PGPASSWORD
              valueFrom:
                secretKeyRef: { name: "${instance.name}", key: password }
            - { name: ROLE, value: "${binding.name}" }
          volumeMounts:
            - { name: scripts, mountPath: /scripts }
      volumes:
        - name: scripts
          configMap: { name: "${instance.name}" }
