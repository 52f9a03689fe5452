image: example.com/database:1
port: 5432
storage: 1Gi
settings:
  max_connections: 100
