format: 1
apb:
  # The end-to-end harness builds it from action.ts. It is published nowhere.
  image: localhost/signboard-apb:1
  registry: local
  launch_on_bind: true
