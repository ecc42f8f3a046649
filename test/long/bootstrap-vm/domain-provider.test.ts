// These VMs run, but boot nothing. So no guest can say that a rebuild is safe, and each one is forced.
import { readdirSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { noHypervisor, useLab } from "../../support/libvirt/bootstrap-lab.ts";
import { certificate, HOUR } from "../../support/libvirt/bootstrap-samples.ts";

const lab = useLab();
const VM = "test-bootstrap";
const RUNNING = [VM, "config.ign", "disk.qcow2", "image.qcow2", "198.18.2.31", "serial.log"];

const virsh = (...args) => lab.hypervisor.virsh(...args);

/** The file of a volume, in a form that changes if it is made again. */
function volume(part) {
  const { poolDir } = lab.hypervisor;
  const { ino, birthtimeMs, mode } = statSync(
    join(
      poolDir,
      readdirSync(poolDir).find((name) => name.includes(part)),
    ),
  );
  return { ino, birthtimeMs, mode: mode & 0o777 };
}

async function built(changes) {
  const stack = await lab.withoutGuest(changes);
  await stack.up();
  return stack;
}

describe.skipIf(noHypervisor)("a VM", () => {
  test("has private volumes, and can be kept and destroyed from a machine that has none of its files", async () => {
    const stack = await built();
    expect(await lab.contents()).toEqual(RUNNING);
    expect(["config", "disk", "image"].map((part) => volume(part).mode)).toEqual([0o600, 0o600, 0o600]);
    for (const folder of ["install", "keys"]) rmSync(join(stack.project.dir, folder), { recursive: true });
    expect(await stack.runs.refresh()).toEqual([]);
    const { changed, output } = await stack.up();
    expect(changed).toEqual([]);
    for (const file of ["install/bootstrap.ign", "install/guest.qcow2", "keys/core"]) {
      expect(output).toContain(`${file} is not on this machine, so it was not checked`);
    }
    await stack.runs.destroy();
    expect(await lab.contents()).toEqual([]);
  });

  test("is kept when its certificates have expired, and is not deleted for a rebuild that would fail", async () => {
    const stack = await lab.withoutGuest();
    stack.writeIgnition({ "/opt/openshift/tls/signer.crt": certificate(Date.now()) });
    await stack.up();
    const [id, { now }] = [await virsh("domid", VM), Date];
    const clock = vi.spyOn(Date, "now").mockImplementation(() => now() + 25 * HOUR);
    onTestFinished(() => clock.mockRestore());
    expect((await stack.up()).changed).toEqual([]);
    await expect(stack.up({ generation: 2, force: true })).rejects.toThrow(
      "holds 1 expired certificate; /opt/openshift/tls/signer.crt",
    );
    expect(await virsh("domid", VM)).toBe(id);
  });

  test("is rebuilt after a change of the Ignition file, on the image that is there already", async () => {
    const stack = await built();
    const [image, disk] = [volume("image"), volume("disk")];
    stack.writeIgnition({ "/opt/openshift/README": "2" });
    expect((await stack.up({ force: true })).output).toContain(
      "rebuilt with a new disk: ignitionFile changed",
    );
    expect(volume("image")).toEqual(image);
    expect(volume("disk")).not.toEqual(disk);
  });

  test("is rebuilt on a new image, and the old image goes", async () => {
    const stack = await built();
    const image = volume("image");
    stack.project.write("install/guest.qcow2", lab.blankImage("512M"));
    await stack.up({ force: true });
    expect(await lab.contents()).toEqual(RUNNING);
    expect(volume("image")).not.toEqual(image);
  });

  test("takes another URI of the hypervisor and new hardware without a restart", async () => {
    const stack = await built();
    const id = await virsh("domid", VM);
    const { output } = await stack.up({ libvirtUri: lab.hypervisor.sshUri, vcpus: 2 });
    expect(output).toContain("vcpus: 1 -> 2. It is not restarted");
    expect(stack.runs.state.domain.outputs.starts).toBe(0);
    expect(await virsh("vcpucount", VM, "--config", "--active")).toMatch(/^2/);
    expect(await virsh("domid", VM)).toBe(id);
  });

  test("is seen by refresh to be stopped and edited, and is repaired on its own disk", async () => {
    const stack = await built();
    const disk = volume("disk");
    await virsh("destroy", VM);
    await virsh("setmaxmem", VM, "768M", "--config");
    expect(await stack.runs.refresh()).toEqual(["it is shut off", "memory: 512 of 768 MiB -> 512 MiB"]);
    await stack.up();
    expect(await virsh("dominfo", VM)).toMatch(/running[^]*Max memory:\s+524288/);
    expect(stack.runs.state.domain.outputs.starts).toBe(1);
    expect(volume("disk")).toEqual(disk);
  });

  test("is seen by refresh to be deleted, and is built again, or cleared away by destroy", async () => {
    const stack = await built();
    const disk = volume("disk");
    const deleteByHand = () => virsh("destroy", VM).then(() => virsh("undefine", VM));
    await deleteByHand();
    expect(await stack.runs.refresh()).toEqual(["it is gone"]);
    await stack.up();
    expect(volume("disk")).not.toEqual(disk);
    expect(await lab.contents()).toEqual(RUNNING);
    await deleteByHand();
    await stack.runs.destroy();
    expect(await lab.contents()).toEqual([]);
  });

  test("whose guest cannot be reached is reported with its serial log, and only force retires it", async () => {
    const stack = await built({ readiness: { sshTimeoutSeconds: 1 } });
    await expect(stack.runs.wait()).rejects.toThrow(
      /no SSH login as core at 198.18.2.31[^]*The serial log \(.*\) (ends|is empty)/,
    );
    await expect(stack.up({ retired: true })).rejects.toThrow(
      /will not retire test-bootstrap: cannot tell .*set bootstrapVm.force: true/,
    );
    await stack.up({ retired: true, force: true });
    expect(await lab.contents()).toEqual([]);
  });
});
