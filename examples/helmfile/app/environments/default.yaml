greeting: Hello from a test
replicas: 1
