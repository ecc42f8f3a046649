import { describe, expect, test } from "vitest";
import { noHypervisor, useLab } from "../../support/libvirt/bootstrap-lab.ts";

const lab = useLab();
const VM = "test-bootstrap";

describe.skipIf(noHypervisor)("a stack", () => {
  test("that lost its state takes its VM over, but not one that was built from another config", async () => {
    const stack = await lab.withoutGuest({ readiness: { sshTimeoutSeconds: 1 } });
    await stack.up();
    const id = await lab.hypervisor.virsh("domid", VM);
    stack.runs.state = {};
    await expect(stack.up({ generation: 2 })).rejects.toThrow(
      "was built by a stack of the same name, but not from this state",
    );
    await stack.up();
    expect(await lab.hypervisor.virsh("domid", VM)).toBe(id);
    await stack.runs.destroy();
    expect(await lab.contents()).toEqual([]);
  });
});
