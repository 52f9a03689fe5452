greeting: Hello from production
replicas: 2
