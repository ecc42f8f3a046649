# yaml-language-server: $schema=../stack.schema.json
#
# The bootstrap VM of a cluster, on a libvirt hypervisor. docs/guides/libvirt.md#boot-only-the-bootstrap-vm has the whole recipe.
config:
  shiftyard:bootstrapVm:
    libvirtUri: qemu+ssh://root@hypervisor.example.com/system
    pool: default

    # openshift-install coreos print-stream-json > install/stream.json
    image:
      stream: install/stream.json
    # openshift-install create ignition-configs --dir install
    ignitionFile: install/bootstrap.ign
    # The private half of sshKey in install-config.yaml.
    identityFile: ~/.ssh/id_ed25519

    # Or a libvirt network, as `name: default`.
    network:
      bridge: br0
    hostname: bootstrap.lab.example.com
    mac: "52:54:00:00:fa:31"
    ipAddress: 192.168.1.31
    # Leave out these three to take the address from DHCP.
    netmask: 255.255.255.0
    gateway: 192.168.1.1
    dns: [192.168.1.21]

    # Only if this machine has no route to the guest.
    jumpHost:
      host: hypervisor.example.com

    # Set it to true after `openshift-install wait-for bootstrap-complete`.
    retired: false
