# yaml-language-server: $schema=../stack.schema.json
#
# Installs the watcher, which carries changes of Templates to their VMs from inside the cluster.
# docs/guides/automation.md has the whole recipe.
config:
  shiftyard:cluster:
    kubeconfig: ~/prod/auth/kubeconfig

  shiftyard:templateWatcher:
    # Built from the Containerfile.
    image: registry.example.com/ops/shiftyard:0.1.0
    # oc create namespace shiftyard
    namespace: shiftyard

    # A larger change waits for a reviewed `shiftyard apply`.
    maxRunningVms: 20
    maxRunningVmsPerRun: 50

    # The keys of templatePropagation, except `files`. The watcher's roles follow from them.
    propagation:
      namespaces: [openshift]
      rollout:
        restart: never # or ifRequired
