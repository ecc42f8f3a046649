/** The least that a `libvirtCluster` section must say. */
export const MINIMAL = {
  libvirtUri: "qemu:///system",
  installDir: "install",
  image: { file: "rhcos.qcow2" },
  network: { create: "192.0.2.0/24" },
};
