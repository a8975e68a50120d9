format: 1
id: 0b9d6a0e-6f0f-4a5c-9a55-3c1f5d1b7e01
name: postgresql
description: A PostgreSQL server of your own. Each binding gets its own role.
tags: [database, postgresql]
metadata:
  displayName: PostgreSQL
# The plans keep their data in different places, so a move would lose it.
plan_updateable: false

values:
  image: postgres:15
secrets:
  admin: password
outputs:
  # An address works where the cluster's DNS does not, as on a Cloud Foundry cell.
  address: { apiVersion: v1, kind: Service, name: "${instance.name}", path: spec.clusterIP }

binding:
  secrets:
    password: password
  credentials:
    type: postgresql
    provider: pawl
    host: ${outputs.address}
    port: 5432
    database: ${parameters.database}
    username: ${binding.name}
    password: ${binding.secrets.password}
    uri: postgresql://${binding.name}:${binding.secrets.password}@${outputs.address}:5432/${parameters.database}
  endpoints:
    - { host: "${outputs.address}", ports: ["5432"] }

plans:
  - id: 0b9d6a0e-6f0f-4a5c-9a55-3c1f5d1b7e02
    name: dev
    description: No volume. The data and the bindings' roles are lost when the pod is replaced.
    maintenance_info: { version: 1.0.0 }
    schemas:
      service_instance:
        create:
          parameters:
            type: object
            additionalProperties: false
            properties:
              database: &database
                description: The database's name.
                type: string
                pattern: ^[a-z_][a-z0-9_]{0,62}$
                not: { enum: [template0, template1] }
                default: app
              connections_per_binding: &connections_per_binding
                description: The connection limit of each binding that is made from now on.
                type: integer
                minimum: 1
                maximum: 1000
                default: 20
        update:
          parameters:
            type: object
            additionalProperties: false
            properties:
              connections_per_binding: *connections_per_binding
      service_binding: &binding_schemas
        create:
          parameters:
            type: object
            additionalProperties: false
            properties:
              read_only:
                description: Whether the role may only read.
                type: boolean
                default: false

  - id: 0b9d6a0e-6f0f-4a5c-9a55-3c1f5d1b7e03
    name: prod
    description: One server with a persistent volume, which goes when the instance does. No replica, and no backup.
    maintenance_info: { version: 1.0.0 }
    schemas:
      service_instance:
        create:
          parameters:
            type: object
            additionalProperties: false
            properties:
              database: *database
              connections_per_binding: *connections_per_binding
              max_connections: &max_connections
                description: The server's connection limit. A change restarts it.
                type: integer
                minimum: 10
                maximum: 1000
                default: 100
              storage: &storage
                description: The volume's size. It can grow if its class allows that.
                type: string
                pattern: ^[1-9][0-9]{0,2}Gi$
                default: 1Gi
              storage_class:
                description: The cluster's default unless given.
                type: string
                pattern: ^[a-z0-9]([a-z0-9.-]{0,61}[a-z0-9])?$
        update:
          parameters:
            type: object
            additionalProperties: false
            properties:
              connections_per_binding: *connections_per_binding
              max_connections: *max_connections
              storage: *storage
      service_binding: *binding_schemas
