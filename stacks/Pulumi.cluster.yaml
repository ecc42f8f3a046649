# yaml-language-server: $schema=../stack.schema.json
#
# A whole cluster on one libvirt hypervisor. docs/guides/libvirt.md has the whole recipe.
config:
  shiftyard:libvirtCluster:
    libvirtUri: qemu+ssh://root@hypervisor.example.com/system

    # openshift-install create ignition-configs --dir install
    installDir: install
    # openshift-install coreos print-stream-json > install/stream.json
    image:
      stream: install/stream.json
    # The private half of sshKey in install-config.yaml.
    identityFile: ~/.ssh/id_ed25519

    # A new NAT network, with DHCP and the cluster's DNS. Or `name` or `bridge`, with DNS of your own.
    network:
      create: 192.168.126.0/24
    # Only if this machine has no route to the guests.
    jumpHost:
      host: hypervisor.example.com

    masters:
      count: 3
    workers:
      count: 2
      memoryGiB: 16
      extraDisksGiB: [100]

    # Set it to true, and run `pulumi up`, before you lower a count or destroy the stack.
    deleteJoined: false
