// RhelWorkers on the real engine.
import { readFileSync } from "node:fs";
import { delimiter } from "node:path";
import { beforeAll, expect } from "vitest";
import { KEY_PAIR, RHEL_AMI } from "../../../sandbox/machine-api/aws-cluster.ts";
import { Project } from "../../../sandbox/project.ts";
import { ensureKubernetesPlugin } from "../../../toolchain/pulumi.ts";
import { useMachineApi } from "./cluster.ts";
import { groupsIn } from "./rhel-objects.ts";

export { named } from "./cluster.ts";

export const UP = ["up", "--yes", "--skip-preview"];
export const DESTROY = ["destroy", "--yes", "--skip-preview"];
/** A `joinCommand` for the sandbox's hosts. */
export const JOIN =
  'for host in $SHIFTYARD_NEW_HOSTS; do ssh -F "$SHIFTYARD_SSH_CONFIG" "$host" join-cluster; done';

/** `useMachineApi`, with Pulumi projects to run against it. */
export function useAwsCluster(options = {}) {
  beforeAll(async () => void (await ensureKubernetesPlugin()));
  const world = Object.assign(useMachineApi(options), {
    /** A new project, with `configure` for changes to a config that works. */
    async stack(changes = {}, others = {}) {
      const project = new Project(world.site, world.cluster.env);
      project.env.PATH += delimiter + world.ansibleBin;
      project.write("keys/ops", readFileSync(world.keyFile), 0o600);
      const base = {
        ami: { id: RHEL_AMI },
        keyName: KEY_PAIR,
        identityFile: "keys/ops",
        inventoryFile: "inventory.yaml",
      };
      const configure = (more = {}) =>
        project.configure({ rhelWorkers: { ...base, ...changes, ...more }, ...others });
      await configure();
      return {
        project,
        configure,
        outputs: async () => (await project.outputs()).rhelWorkers,
        groups: () => groupsIn(project.read("inventory.yaml")),
        /** What a run that must fail prints, which is never a stack trace. */
        async refused(...args) {
          const output = await project.refused(...args);
          expect(output).not.toMatch(/^\s+at .*:\d+|unhandled|panic/im);
          return output;
        },
      };
    },

    /** The stack has exactly these clones, knows all their Machines, and has nothing left to do. */
    async expectConverged({ project, outputs }, clones) {
      await project.preview("--expect-no-changes");
      const machines = (await outputs()).hosts.map((host) => host.machine);
      expect(await world.untilMachines(machines.length)).toEqual(machines);
      expect(await world.clones()).toEqual(clones);
    },
  });
  return world;
}
