import { type Demo, DESTROY, PREVIEW, UP } from "./demo.ts";

export async function showLibvirt(demo: Demo): Promise<void> {
  if (!(await demo.begin("bootstrapVm", "lab", "The installer's bootstrap VM, on real libvirt"))) return;
  await demo.step(
    "The preview checks the hypervisor, image and Ignition file. It warns, as this guest is tiny.",
    PREVIEW,
  );
  await demo.step("Boot the guest, and follow its stages until masters may start.", UP);
  await demo.step("It is an ordinary libvirt domain.", ["virsh", "list"]);
  await demo.step("Destroy removes the domain and its volumes.", DESTROY);
}
