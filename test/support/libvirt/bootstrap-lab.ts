import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { beforeAll, expect, onTestFinished } from "vitest";
import { runScript } from "../../../components/platform/ssh/run-script.ts";
import { startHypervisor, whyNoHypervisor } from "../../../sandbox/hypervisor/hypervisor.ts";
import { bootstrapIgnition } from "../../../sandbox/hypervisor/installer.ts";
import { prepareBootstrap } from "../../../sandbox/parts/bootstrap-vm.ts";
import { Project } from "../../../sandbox/project.ts";
import { InProcessRuns } from "./bootstrap-in-process.ts";
import { killTree } from "../faults.ts";
import { useSite } from "../site.ts";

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
      const stack = new EngineStack(
        lab.hypervisor,
        project,
        await prepareBootstrap(lab.hypervisor, project),
        name,
      );
      await stack.set(changes);
      return stack;
    },
    /** Like `stack`, but run in this process, from the project's folder. Its guest boots. */
    async inProcess(changes = {}) {
      const project = new Project(site);
      const config = { ...(await prepareBootstrap(lab.hypervisor, project)), ...changes };
      process.chdir(project.dir);
      return new InProcessStack(lab.hypervisor, project, config);
    },
    /** An in-process stack that is destroyed after the test. Its image is blank, since booting is costly. */
    async withoutGuest(changes = {}) {
      const stack = await lab.inProcess(changes);
      stack.project.write("install/guest.qcow2", lab.blankImage("1G"));
      // A jump host that hangs up spares each run the seconds that it takes to find that no guest answers.
      const server = createServer((socket) => socket.destroy()).listen(0, "127.0.0.1");
      await once(server, "listening");
      site.defer(() => server.close());
      stack.config.jumpHost.port = server.address().port;
      onTestFinished(() => stack.runs.destroy());
      return stack;
    },
    blankImage(size) {
      const file = join(site.folder("image"), "blank.qcow2");
      execFileSync("qemu-img", ["create", "-q", "-f", "qcow2", file, size]);
      return readFileSync(file);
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

/** A project with a `bootstrapVm` section. */
class Stack {
  constructor(hypervisor, project, config, name) {
    Object.assign(this, { hypervisor, project, config, name });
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

  /** Sets what the guest's `oc get --raw` answers, by path. Every other path is not found. */
  answerInGuest(objects) {
    const writes = Object.entries(objects).map(
      ([path, object]) =>
        `mkdir -p $(dirname /var/lib/api${path}); echo '${JSON.stringify(object)}' >/var/lib/api${path}`,
    );
    return this.inGuest(["rm -rf /var/lib/api", ...writes].join("\n"));
  }
}

class InProcessStack extends Stack {
  runs = new InProcessRuns();

  /** `changes` to the section apply to this run only. */
  preview(changes = {}) {
    return this.runs.preview({ ...this.config, ...changes });
  }

  up(changes = {}, replace = []) {
    return this.runs.up({ ...this.config, ...changes }, replace);
  }
}

class EngineStack extends Stack {
  /** Changes keys of the section. Undefined removes one. */
  async set(changes) {
    this.config = JSON.parse(JSON.stringify({ ...this.config, ...changes }));
    await this.project.configure({ bootstrapVm: this.config }, this.name);
  }

  /** Starts `up`, and kills it and all its processes some time after it has printed the cue. */
  async killedUp(cue, delayMs) {
    const { project } = this;
    const up = project.start("pulumi", ["up", "--yes", "--skip-preview"]);
    let output = "";
    const cued = new Promise((resolve) =>
      up.all.on("data", (chunk) => cue.test((output += chunk)) && resolve()),
    );
    await Promise.race([cued, up]);
    expect(output).toMatch(cue);
    await sleep(delayMs);
    killTree(up.pid);
    await up;
    await project.must("pulumi", "cancel", "--yes");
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
