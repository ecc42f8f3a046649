# yaml-language-server: $schema=../stack.schema.json
#
# Keeps the VMs of an OpenShift Virtualization cluster in step with their Templates.
# Copy it to stacks/Pulumi.<your stack>.yaml; docs/getting-started.md explains it.
config:
  shiftyard:cluster:
    kubeconfig: ~/prod/auth/kubeconfig
    context: admin

  shiftyard:templatePropagation:
    # Where Templates are read. Those in `openshift` reach VMs in every namespace.
    namespaces: [openshift]
    selector: template.kubevirt.io/type=base

    # Templates that this stack applies itself, so that a pull request shows their effect on VMs.
    # files: [templates/app.yaml]

    # Earlier releases, for VMs that were made from them before this stack's first run.
    # history: [old/common-templates-v0.25.0.yaml]

    # Also follow instancetypes and preferences.
    # instancetypes: {}

    vms:
      selector: environment!=frozen

    # Where the template and a VM's owner have both changed a field, the owner wins.
    onConflict: keepVm

    # Risky changes are held, and the plan names what to put here, such as [firmware].
    allow: []

    # Settings for some VMs only, such as a pilot ring.
    # policies: [{ selector: ring=0, allow: [firmware], restart: ifRequired }]

    rollout:
      restart: never # or ifRequired
      canary: 1
      batchSize: 3
      maxFailures: 1
      # When running guests may be disturbed.
      # window: { days: [sat], from: "22:00", until: "04:00", timeZone: Europe/Riga }
