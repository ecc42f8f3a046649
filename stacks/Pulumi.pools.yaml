# yaml-language-server: $schema=../stack.schema.json
#
# Pools of CoreOS workers for a cluster on AWS. docs/guides/workers.md has the whole recipe.
#
#   pulumi stack init pools
#   pulumi up
config:
  shiftyard:cluster:
    kubeconfig: ~/prod/auth/kubeconfig

  shiftyard:workerPools:
    pools:
      gpu:
        instanceType: g6.xlarge
        zones: [us-east-1a] # If unset: every zone that has a worker set.
        autoscale: { min: 0, max: 4 } # Needs the cluster's ClusterAutoscaler.
        taints: [{ key: nvidia.com/gpu, effect: NoSchedule }]
      infra:
        role: infra
        replicas: { total: 3 } # Spread over the zones.
      batch:
        spot: true
        replicas: { perSet: 2 }
      arm: # Needs the multi-architecture release.
        architecture: arm64
        instanceType: m7g.xlarge

    # A set that has Nodes is deleted only after an `up` with this:
    # deleteJoined: true
