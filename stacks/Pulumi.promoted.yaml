# yaml-language-server: $schema=../stack.schema.json
#
# A production cluster that takes a change only after another stack has survived it.
# Copy it to stacks/Pulumi.<your stack>.yaml; docs/guides/automation.md explains it.
config:
  shiftyard:cluster:
    context: prod

  shiftyard:promotion:
    # `shiftyard apply` skips this stack if one of these fails, rolls a VM back, or still has work left.
    after: [virtualization]
    # It also skips it until what was changed there has been healthy for this long.
    soakMinutes: 60

  shiftyard:templatePropagation:
    namespaces: [openshift]
    rollout:
      restart: ifRequired
