# yaml-language-server: $schema=../stack.schema.json
#
# The components at once, for `npm run sandbox`. The sandbox copies this file into a project of its own,
# puts the files that it names there, and fills in its hypervisor's socket and port. Outside, it reaches nothing.
config:
  shiftyard:cluster:
    kubeconfig: sandbox.kubeconfig

  shiftyard:templatePropagation:
    namespaces: [openshift]

  shiftyard:bootstrapVm:
    libvirtUri: qemu+unix:///system?socket=/set/by/the/sandbox
    image: { file: install/guest.qcow2 }
    ignitionFile: install/bootstrap.ign
    identityFile: keys/core
    network: { name: default }
    hostname: bootstrap.sandbox.example.com
    ipAddress: 198.18.2.31
    domainType: qemu # emulation works on every host, nested virtualization does not
    vcpus: 1
    memoryGiB: 0.5
    diskGiB: 1

  shiftyard:rhelWorkers:
    ami: { id: ami-0810081008100810a }
    keyName: ops
    identityFile: keys/ops
    inventoryFile: inventory.yaml

  shiftyard:workerPools:
    pools:
      infra: { role: infra, zones: [us-east-1a, us-east-1b], replicas: { total: 3 } }
    deleteJoined: true # Without it, `destroy` refuses to delete the pool's Nodes.
