apiVersion: v1
kind: Secret
metadata:
  name: ${instance.name}
stringData:
  password: ${secrets.admin}
---
apiVersion: v1
kind: Service
metadata:
  name: ${instance.name}
spec:
  selector:
    app.kubernetes.io/instance: ${instance.name}
  ports:
    - { name: postgresql, port: 5432 }
