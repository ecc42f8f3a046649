// The Command plugin outlives a killed engine, so a probe under it has to notice by itself.
import { expect, onTestFinished, test } from "vitest";
import { Project } from "../../sandbox/project.ts";
import { until } from "../../sandbox/site.ts";
import { descendantsOf, isRunning, killTree } from "../support/faults.ts";
import { useSite } from "../support/site.ts";

const site = useSite();

const PROGRAM = `import { Component } from "./node_modules/shiftyard/components/platform/pulumi/component.ts";
import { waitCommand } from "./node_modules/shiftyard/components/platform/pulumi/wait-command.ts";
const input = { command: "sleep 3599", hosts: ["a"], inventoryFile: "i", sshConfigFile: "s", timeoutMinutes: 60 };
class Waiting extends Component {
  constructor() {
    super("test:index:Waiting", "waiting", {});
    this.fromArgs("waiting", {}, async (_args, scope) => {
      await waitCommand(scope, "join", { probe: "rhel-workers/join-probe", input, triggers: [] });
      // As a program does while it waits for Nodes.
      await new Promise((resolve) => setTimeout(resolve, 3_600_000));
    });
  }
}
new Waiting();`;

test.each(["SIGTERM", "SIGKILL"])(
  "after %s to pulumi up, a probe, its command and a waiting program exit",
  async (signal) => {
    const project = new Project(site);
    project.write("index.ts", PROGRAM);
    await project.configure({});
    const up = project.start("pulumi", ["up", "--yes", "--skip-preview"]);
    const processes = await until("the probe's command", () => {
      const found = descendantsOf(up.pid);
      return found.some(({ command }) => command.startsWith("sleep 3599")) && found;
    });
    onTestFinished(() => processes.filter(({ pid }) => isRunning(pid)).forEach(({ pid }) => killTree(pid)));
    const ours = processes.filter(({ command }) => /join-probe|^sleep 3599|pulumi\/cmd\/run/.test(command));
    expect(ours).toHaveLength(3);

    up.kill(signal);
    await until("them to exit", () => !ours.some(({ pid }) => isRunning(pid)));
  },
);
