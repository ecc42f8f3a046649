import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { noHypervisor, useLab } from "../../support/libvirt/bootstrap-lab.ts";
import { seededRandom, SEEDS } from "../../support/faults.ts";

const lab = useLab();
const RUNNING = ["test-bootstrap", "config.ign", "disk.qcow2", "image.qcow2", "198.18.2.31", "serial.log"];

describe.skipIf(noHypervisor)("under faults", () => {
  test.each(SEEDS)("killed runs and changed input converge, and orphan nothing (seed %i)", async (seed) => {
    const random = seededRandom(seed);
    const stack = await lab.stack({ netmask: 24, ipAddress: "198.18.2.32" });
    const { project } = stack;
    const newImage = () => appendFileSync(join(project.dir, "install/guest.qcow2"), "\0");

    await stack.killedUp(/bootstrap-image creating/, random() * 600);
    newImage();
    await stack.killedUp(/bootstrap-domain creating/, random() * 1500);
    await stack.set({ ipAddress: "198.18.2.33", name: "renamed" });
    await stack.killedUp(/bootstrap-domain (creating|deleting)/, random() * 2000);
    newImage();
    await stack.set({ ipAddress: "198.18.2.31", name: undefined });
    await project.up();
    expect(await lab.contents()).toEqual(RUNNING);
    await project.preview("--expect-no-changes");

    await stack.set({ generation: 2 });
    await stack.killedUp(/bootstrap-domain creating/, random() * 1500);
    await project.destroy();
    expect(await lab.contents()).toEqual([]);
  });
});
