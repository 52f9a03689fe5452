tag: v1
replicas: 2
exposed: false
