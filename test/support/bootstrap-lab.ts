import { readdirSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect } from "vitest";
import { runScript } from "../../components/platform/ssh/run-script.ts";
import { startHypervisor, whyNoHypervisor } from "../../sandbox/hypervisor/hypervisor.ts";
import { bootstrapIgnition } from "../../sandbox/hypervisor/installer.ts";
import { prepareBootstrap } from "../../sandbox/parts/bootstrap-vm.ts";
import { Project } from "../../sandbox/project.ts";
import { useSite } from "./site.ts";

export const noHypervisor = Boolean(await whyNoHypervisor());

/** One hypervisor for the test file. Call it at the top level. */
export function useLab() {
  const site = useSite();
  const lab = {
    site,
    hypervisor: undefined,
    /** A new project whose stack has the sandbox's `bootstrapVm` section, with these changes. */
    async stack(changes = {}, name = "test") {
      const project = new Project(site);
      const stack = new BootstrapStack(
        lab.hypervisor,
        project,
        await prepareBootstrap(lab.hypervisor, project),
        name,
      );
      await stack.set(changes);
      return stack;
    },
    /** All that is on the hypervisor, as text, but for what it started with. */
    async contents() {
      const { virsh, poolDir } = lab.hypervisor;
      const lines = async (...args) =>
        (await virsh(...args))
          .split("\n")
          .map((line) => line.trim())
          .filter(Boolean);
      return [
        ...(await lines("list", "--all", "--name")),
        ...readdirSync(poolDir)
          .map((name) => name.replace(/^shiftyard-\w+-|-\w{16}/g, ""))
          .sort(),
        ...(await lines("net-dumpxml", "default")).flatMap(
          (line) => /<host .*ip='(.*?)'/.exec(line)?.[1] ?? [],
        ),
        ...(await lines("pool-list", "--name")).filter((pool) => pool.startsWith("shiftyard")),
        ...readdirSync(join(poolDir, "../../../log/libvirt/qemu")).flatMap(
          (name) => name.match(/serial\.log$/) ?? [],
        ),
      ];
    },
  };
  beforeAll(async () => {
    if (!noHypervisor) lab.hypervisor = await startHypervisor(site);
  });
  return lab;
}

class BootstrapStack {
  constructor(hypervisor, project, config, name) {
    Object.assign(this, { hypervisor, project, config, name });
  }

  /** Changes keys of the section. Undefined removes one. */
  async set(changes) {
    this.config = JSON.parse(JSON.stringify({ ...this.config, ...changes }));
    await this.project.configure({ bootstrapVm: this.config }, this.name);
  }

  /** Writes the Ignition file anew, with these files in it. */
  writeIgnition(files) {
    const text = bootstrapIgnition(this.project.read("keys/core.pub").trim(), files);
    this.project.write("install/bootstrap.ign", text, 0o600);
  }

  /** Runs a script in the guest, by a way of the test's own. */
  async inGuest(script) {
    const target = {
      host: this.config.ipAddress,
      port: 22,
      user: "core",
      identityFile: join(this.project.dir, "keys/core"),
      jump: this.hypervisor.jump,
      knownHostsFile: join(this.project.dir, `known_hosts.${Math.random()}`),
    };
    const result = await runScript(target, script, { timeoutSeconds: 120 });
    expect(result).toMatchObject({ exitCode: 0 });
    return result.stdout;
  }

  /** The state of the `Domain` resource. */
  async domain() {
    const { resources } = JSON.parse(await this.project.state()).deployment;
    return resources.find(({ type }) => type.endsWith(":Domain"))?.outputs;
  }

  /** What a refused `pulumi` command prints, which is never a stack trace. */
  async refused(...args) {
    const output = await this.project.refused(
      ...args,
      ...(args[0] === "up" ? ["--yes", "--skip-preview"] : []),
    );
    expect(output).not.toMatch(/^\s+at .*:\d+/m);
    return output;
  }
}
