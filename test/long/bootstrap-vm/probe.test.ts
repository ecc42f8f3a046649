import { rmSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { EARLY_STAGES } from "../../../sandbox/hypervisor/installer.ts";
import { until } from "../../../sandbox/site.ts";
import { noHypervisor, useLab } from "../../support/libvirt/bootstrap-lab.ts";

const lab = useLab();
const BOOTKUBE = "/usr/local/bin/bootkube.sh";

describe.skipIf(noHypervisor)("the wait", () => {
  test("survives a reboot, on a direct route to a reserved address", async () => {
    const stack = await lab.stack({ jumpHost: undefined });
    const { project } = stack;
    stack.writeIgnition({
      [BOOTKUBE]: `${EARLY_STAGES}\n[ -e rebooted ] || exit 0\nmachine-config-server &\ntouch mco-bootstrap.done`,
    });
    const [nsenter, ...flags] = lab.hypervisor.enterNetwork;
    const up = project.start(nsenter, [...flags, "pulumi", "up", "--yes", "--skip-preview"]);
    let output = "";
    up.all.on("data", (chunk) => (output += chunk));
    await until("the early stages", () => output.includes("kube-apiserver-bootstrap done"), 400);
    await stack.inGuest("touch /opt/openshift/rebooted; sync");
    await lab.hypervisor.virsh("reset", "test-bootstrap");
    expect(await up).toMatchObject({ exitCode: 0 });
    expect(output).toMatch(/SSH dropped[^]*SSH is back[^]*mco-bootstrap done[^]*Masters may now start/);
    expect(await lab.contents()).toContain("198.18.2.31");

    rmSync(join(project.dir, "install"), { recursive: true });
    await project.destroy();
    expect(await lab.contents()).toEqual([]);
  });

  test("explains a stall, leaves the VM running, and goes on at the next up", async () => {
    const stack = await lab.stack({ readiness: { stageTimeoutSeconds: 8 } });
    stack.writeIgnition({
      [BOOTKUBE]: `${EARLY_STAGES}\necho 'Error: cannot pull the release image'\nexit 1`,
    });
    expect(await stack.refused("up")).toMatch(
      /has not reached the stage mco-bootstrap\.\s+Last stage: kube-apiserver-bootstrap\.\s+bootkube\.service \(failed\):\s+Error: cannot pull the release image\s+The VM is left running/,
    );
    const id = await lab.hypervisor.virsh("domid", "test-bootstrap");

    await stack.inGuest("touch /opt/openshift/mco-bootstrap.done");
    expect(await stack.refused("up")).toContain(
      "mco-bootstrap has passed, but nothing answers on port 22623",
    );

    await stack.inGuest("machine-config-server >/dev/null 2>&1 &");
    await stack.set({ readiness: { commands: ["true", "echo the proxy is down >&2; exit 3"] } });
    const output = await stack.refused("up");
    expect(output).toMatch(/bootstrap-ready created[^]*bootstrap-command-1 created[^]*the proxy is down/);
    expect(output).not.toContain("Masters may now start");
    expect(await lab.hypervisor.virsh("domid", "test-bootstrap")).toBe(id);

    await lab.hypervisor.virsh("destroy", "test-bootstrap");
    await lab.hypervisor.virsh("undefine", "test-bootstrap");
    await stack.project.destroy();
    expect(await lab.contents()).toEqual([]);
  });

  test("quotes the serial log of a guest that cannot be reached, which only force removes", async () => {
    const stack = await lab.stack({ jumpHost: undefined, readiness: { sshTimeoutSeconds: 1 } });
    const { project } = stack;
    const ignition = JSON.parse(project.read("install/bootstrap.ign"));
    ignition.storage.files[0].path = "not/absolute";
    project.write("install/bootstrap.ign", JSON.stringify(ignition), 0o600);
    const [nsenter, ...flags] = lab.hypervisor.enterNetwork;
    const up = async () =>
      (await project.run(nsenter, ...flags, "pulumi", "up", "--yes", "--skip-preview")).output;

    const report = await until(
      "the guest to give up",
      async () => /no SSH login[^]*Ignition has failed/.exec(await up())?.[0],
      400,
    );
    expect(report).toMatch(/as core at 198.18.2.31[^]*set jumpHost .* or start your VPN[^]*The serial log/);

    await stack.set({ retired: true });
    expect(await up()).toMatch(/will not retire test-bootstrap: cannot tell .*set bootstrapVm.force: true/);
    await stack.set({ force: true });
    await up();
    expect(await lab.contents()).toEqual([]);
  });

  test("follows a network boot from a blank disk, and ends when the VM stops", async () => {
    const mac = "52:54:00:00:fa:41";
    const { project } = await lab.stack({
      image: { networkBoot: true },
      ignitionFile: undefined,
      ipAddress: "198.18.2.41",
      mac,
    });
    const up = project.run("pulumi", "up", "--yes", "--skip-preview");
    const leases = () => lab.hypervisor.virsh("net-dhcp-leases", "default", "--mac", mac);
    await until("the firmware to ask DHCP", async () => (await leases()).includes("198.18.2.41"), 400);
    expect(await lab.contents()).toEqual(["test-bootstrap", "disk.qcow2", "198.18.2.41", "serial.log"]);
    await lab.hypervisor.virsh("destroy", "test-bootstrap");
    expect((await up).output).toMatch(/not ready after \d+ s: it is shut off/);
    await project.destroy();
    expect(await lab.contents()).toEqual([]);
  });
});
