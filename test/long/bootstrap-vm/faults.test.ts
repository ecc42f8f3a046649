import { expect, test } from "vitest";
import { noHypervisor, useLab } from "../../support/libvirt/bootstrap-lab.ts";
import { seededRandom, SEEDS } from "../../support/faults.ts";

const lab = useLab();

test.skipIf(noHypervisor).each(SEEDS)(
  "destroy clears up after a run that was killed in a build (seed %i)",
  async (seed) => {
    const stack = await lab.stack();
    stack.project.write("install/guest.qcow2", lab.blankImage("1G"));
    await stack.killedUp(/bootstrap-domain creating/, seededRandom(seed)() * 1500);
    expect(await lab.contents()).toContain("image.qcow2");
    await stack.project.destroy();
    expect(await lab.contents()).toEqual([]);
  },
);
