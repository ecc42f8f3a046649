// The VM holds a member of etcd. long/bootstrap-vm/guard.test.ts tries the other ways to its deletion.
import { describe, expect, test } from "vitest";
import { noHypervisor, useLab } from "../../support/libvirt/bootstrap-lab.ts";
import { COMPLETE, JOINED } from "../../support/libvirt/bootstrap-samples.ts";
import { idleBootstrap } from "../../support/libvirt/idle-guests.ts";

const lab = useLab();
const VM = "test-bootstrap";
const virsh = (...args) => lab.hypervisor.virsh(...args);
const saying = (pattern) => ({ message: expect.stringMatching(pattern) });

describe.skipIf(noHypervisor)("a bootstrap VM", () => {
  test("is not destroyed until the masters have taken over, even if the state has lost its domain", async () => {
    const { stack, answer, id } = await idleBootstrap(lab);
    const REFUSED = saying(/will not remove test-bootstrap: masters have joined/);
    answer(JOINED);
    await expect(stack.runs.destroy()).rejects.toMatchObject(REFUSED);
    delete stack.runs.state.domain;
    await expect(stack.runs.destroy()).rejects.toMatchObject(REFUSED);
    expect(await virsh("domid", VM)).toBe(id);
    answer(COMPLETE);
    await stack.runs.destroy();
    expect(await lab.contents()).toEqual([]);
  });
});
