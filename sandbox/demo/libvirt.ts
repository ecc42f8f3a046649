import { type Demo, DESTROY, PREVIEW, UP } from "./demo.ts";

export async function showLibvirt(demo: Demo): Promise<void> {
  if (
    !(await demo.begin("libvirtCluster", "lab", "From the installer's files to a cluster, on real libvirt"))
  )
    return;
  await demo.step(
    "The preview checks the hypervisor and the files, and lists the steps. It warns, as these guests are tiny.",
    PREVIEW,
  );
  await demo.step("One run does it all. The five guests are emulated, and scripts in them play OpenShift.", [
    ...UP,
    "--suppress-outputs",
  ]);
  await demo.step("The nodes are ordinary libvirt domains, and the bootstrap VM is gone.", ["virsh", "list"]);
  const allow = ["pulumi", "config", "set", "--path", "libvirtCluster.deleteJoined", "true"];
  await demo.step("Nodes that have joined are removed only on request.", allow);
  await demo.step("Store that, since destroy reads no config.", [...UP, "--suppress-outputs"]);
  await demo.step("Destroy removes the domains, their volumes and the network.", DESTROY);
}
