// Each way to the VM's replacement, while it holds a member of etcd.
import { describe, expect, test } from "vitest";
import { domainXml } from "../../../components/libvirt/domains/domain-xml.ts";
import { noHypervisor, useLab } from "../../support/libvirt/bootstrap-lab.ts";
import { JOINED, NO_MASTERS } from "../../support/libvirt/bootstrap-samples.ts";
import { idleBootstrap } from "../../support/libvirt/idle-guests.ts";

const lab = useLab();
const VM = "test-bootstrap";
const virsh = (...args) => lab.hypervisor.virsh(...args);
const saying = (pattern) => ({ message: expect.stringMatching(pattern) });

describe.skipIf(noHypervisor)("a bootstrap VM", () => {
  test("outlives --replace of its claim and image, and is replaced only while no master needs it", async () => {
    const { stack, answer, id } = await idleBootstrap(lab);
    const contents = await lab.contents();
    answer(JOINED);
    await stack.up({}, ["cleanup", "image"]);
    await expect(stack.up({}, ["domain"])).rejects.toMatchObject(
      saying(/will not replace test-bootstrap: masters have joined/),
    );
    answer({});
    await expect(stack.up({}, ["domain"])).rejects.toMatchObject(
      saying(/will not replace test-bootstrap: cannot tell/),
    );
    expect([await virsh("domid", VM), await lab.contents()]).toEqual([id, contents]);
    answer(NO_MASTERS);
    await stack.up({}, ["domain"]);
    expect(await virsh("domid", VM)).not.toBe(id);
  });

  test("goes by the force of this run, and not by the stored one", async () => {
    const { stack, answer, id } = await idleBootstrap(lab);
    answer(JOINED);
    await stack.up({ force: true, generation: 2 });
    expect(await virsh("domid", VM)).not.toBe(id);
    await expect(stack.up({ generation: 2 }, ["domain"])).rejects.toMatchObject(saying(/will not replace/));
    await stack.up({ generation: 2 });
    await stack.up({ force: true, retired: true });
    expect(await lab.contents()).toEqual([]);
  });

  test("that is paused and undefined counts as never having run only if its build was interrupted", async () => {
    const { stack, plan } = await idleBootstrap(lab);
    const { metadata } = (await stack.preview()).plan.kept.vm;
    await virsh(`undefine ${VM}; suspend ${VM}`);
    await expect(stack.preview({ generation: 2 })).rejects.toThrow("as the VM is paused");
    const xml = stack.project.write(
      "interrupted.xml",
      domainXml(plan.desired, { ...metadata, unstarted: true }),
    );
    await virsh("destroy", VM);
    await virsh("create", "--paused", xml);
    expect((await stack.preview({ generation: 2 })).plan.action).toBe("build");
    await stack.up();
    expect((await virsh("dumpxml", VM)) + (await virsh("dumpxml", "--inactive", VM))).not.toContain(
      "unstarted",
    );
  });
});
