import { type Demo, UP } from "./demo.ts";

export async function showLibvirt(demo: Demo): Promise<void> {
  await demo.useStack("lab", "libvirtCluster");
  try {
    await demo.step(
      "Five emulated guests boot on real libvirt, and scripts play OpenShift. This takes some minutes.",
      UP,
      { only: [/^Steps /, / is installed/] },
    );
  } finally {
    await stopGuests(demo);
  }
}

export async function showBootstrap(demo: Demo): Promise<void> {
  await demo.useStack("bootstrap", "bootstrapVm");
  await demo.step("A small guest boots with real Ignition, and the run ends when masters may start.", UP);
  await demo.step("It is an ordinary libvirt domain.", ["virsh", "list"]);
  await stopGuests(demo);
}

/** Emulated guests would take the CPU and the memory from the parts that follow. */
async function stopGuests({ sandbox: { project } }: Demo): Promise<void> {
  const { stdout } = await project.run("virsh", "list", "--name");
  await Promise.all((stdout.match(/\S+/g) ?? []).map((name) => project.run("virsh", "destroy", name)));
}
