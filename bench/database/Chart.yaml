apiVersion: v2
name: database
description: The shape of a database's chart, for the benchmark.
version: 1.0.0
