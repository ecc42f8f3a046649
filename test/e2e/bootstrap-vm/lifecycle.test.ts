// No guest boots here. long/bootstrap-vm/ has the emulated ones.
import { existsSync, renameSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { noHypervisor, useLab } from "../../support/libvirt/bootstrap-lab.ts";
import { COMPLETE } from "../../support/libvirt/bootstrap-samples.ts";
import { playBootstrapGuest } from "../../support/libvirt/idle-guests.ts";

const lab = useLab();
const MAC = "52:54:00:00:10:31";

test.skipIf(noHypervisor)(
  "a bootstrap VM is previewed, built, kept and retired, and shows no secret",
  async () => {
    const stack = await lab.stack({
      mac: MAC,
      readiness: { commands: [`echo "it's $USER" >>/opt/openshift/command # MARKER`] },
    });
    const { project } = stack;
    project.write("install/guest.qcow2", lab.blankImage("1G"));
    const answer = await playBootstrapGuest(lab, stack.config.ipAddress, project.read("keys/core.pub"));
    stack.writeIgnition({ "/root/.docker/config.json": "MARKER-pull-secret" });
    // Unquoted, this MAC is a number to some YAML readers.
    project.write(
      "stacks/Pulumi.test.yaml",
      project.read("stacks/Pulumi.test.yaml").replace(`"${MAC}"`, MAC),
    );

    const preview = (await project.preview("--diff")).output;
    expect(preview).toContain("shiftyard:Domain: (create)");
    expect(await lab.contents()).toEqual([]);
    expect(existsSync(join(project.dir, ".shiftyard"))).toBe(false);

    const { output } = await project.up();
    expect(output).toMatch(/SSH is up[^]*mco-bootstrap done[^]*Masters may now start/);
    expect(await stack.inGuest("cat /opt/openshift/command")).toBe("it's core");
    const login = await project.must(
      "ssh",
      "-F",
      ".shiftyard/test/bootstrap/ssh_config",
      "bootstrap",
      "echo $USER",
    );
    expect(login.stdout).toBe("core");
    expect((await project.outputs()).bootstrapVm).toMatchObject({
      ready: true,
      mac: MAC,
      address: "198.18.2.31",
      backends: { api: ["198.18.2.31:6443"], machineConfig: ["198.18.2.31:22623"] },
      connection: {
        user: "core",
        hostKey: expect.stringContaining(await stack.inGuest("cut -d' ' -f2 ~/host_key.pub")),
        proxy: { port: lab.hypervisor.jump.port },
      },
    });
    // Today's Pulumi gives the dynamic provider a copy of the stack file, where this command is plain text.
    // long/bootstrap-vm/secrets.test.ts checks that copy, with the command as a secret.
    const { resources } = JSON.parse(await project.state()).deployment;
    const stored = resources.filter(({ type }) => type !== "pulumi:providers:pulumi-nodejs");
    const visible = preview + output + JSON.stringify(stored);
    const keys = ["keys/core", "keys/hypervisor"].map((file) => project.read(file).split("\n")[3]);
    for (const secret of ["MARKER", btoa("MARKER-pull-secret"), "base64,", ...keys])
      expect(visible).not.toContain(secret);

    // Under another name, and on a machine that has none of its files, the stack has nothing to change.
    await project.must("pulumi", "stack", "rename", (stack.name = "renamed"));
    const folders = ["install", "keys"].map((name) => join(project.dir, name));
    for (const folder of folders) renameSync(folder, `${folder}.away`);
    await project.up("--refresh", "--expect-no-changes");
    expect(project.read(".shiftyard/renamed/bootstrap/known_hosts")).toMatch(/^bootstrap-\S+ ssh-ed25519 /m);
    for (const folder of folders) renameSync(`${folder}.away`, folder);

    answer(COMPLETE);
    await stack.set({ retired: true });
    await project.up();
    expect(await lab.contents()).toEqual([]);
    expect((await project.outputs()).bootstrapVm).toMatchObject({
      ready: true,
      retired: true,
      backends: { api: [], machineConfig: [] },
    });
  },
);
