name: fairlead-example
description: Deploys a claim that waits for its consumer. docs/guides/pulumi.md says how to run it.
runtime:
  name: nodejs
  options:
    typescript: false
