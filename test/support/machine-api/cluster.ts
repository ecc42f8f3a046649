import { setTimeout as sleep } from "node:timers/promises";
import { beforeAll } from "vitest";
import {
  HEALTH_CHECKS,
  MACHINE_AUTOSCALERS,
  MACHINE_SETS,
  MACHINES,
  NAMESPACE,
} from "../../../components/machine-api/objects.ts";
import { pathOf } from "../../../components/platform/kube/objects.ts";
import { KubeTransport } from "../../../components/platform/kube/transport.ts";
import { SERVICES } from "../../../components/rhel-workers/hosts/bastion.ts";
import { publishDefaults, startAwsCluster } from "../../../sandbox/machine-api/aws-cluster.ts";
import { CRDS } from "../../../sandbox/machine-api/objects.ts";
import { startRealControllers } from "../../../sandbox/machine-api/real/controllers.ts";
import { until } from "../../../sandbox/site.ts";
import { borrowCluster } from "../cluster.ts";
import { sharedDocuments, sharedFiles } from "../shared.ts";
import { useSite } from "../site.ts";

const EVENTS = { apiVersion: "v1", plural: "events" };

export const named = (name) => ({ namespace: NAMESPACE, name });

/** Patches a set as `oc` does, under a field manager of that name. */
export function patchAs({ cluster }, fieldManager, name, body) {
  return new KubeTransport({ kubeconfig: cluster.kubeconfig }).send({
    method: "PATCH",
    path: pathOf(MACHINE_SETS, named(name)),
    action: "patch a MachineSet",
    query: { fieldManager },
    headers: { "Content-Type": "application/merge-patch+json" },
    body,
  });
}

const nameOf = ({ metadata }) => metadata.name;

/** The real CRDs where they are at hand, and the sandbox's own for the rest. */
function crds() {
  const real = sharedFiles("machine-api/crds").flatMap((file) => sharedDocuments(`machine-api/crds/${file}`));
  return [...real, ...CRDS.filter((own) => !real.some((crd) => nameOf(crd) === nameOf(own)))];
}

/**
 * One cluster with a Machine API for the test file. Its controllers are simulated, except in the
 * project `long-machine-api`.
 * The fields of `AwsCluster`, and `cluster`, are set before the first test.
 */
export function useMachineApi({ real = process.env.SHIFTYARD_MACHINE_API === "real" } = {}) {
  const site = useSite();
  const list = (kind) => world.cluster.api.list(kind, { namespace: NAMESPACE });
  const world = {
    site,
    set: (name) => world.cluster.api.get(MACHINE_SETS, named(name)),
    patchSet: (name, patch) => world.cluster.api.patch(MACHINE_SETS, named(name), patch),
    remove: (name, kind = MACHINE_SETS, namespace = NAMESPACE) =>
      world.cluster.api.delete(kind, { namespace, name }),
    sets: () => list(MACHINE_SETS),
    clones: async () => (await list(MACHINE_SETS)).map(nameOf).filter((name) => name.endsWith("-rhel")),
    /** The names of the RHEL Machines. */
    machines: async () => (await list(MACHINES)).map(nameOf).filter((name) => name.includes("-rhel-")),
    /** Waits until this many RHEL Machines are left, and gives their names. */
    untilMachines: (count) =>
      until(`${count} RHEL Machines`, async () => {
        const machines = await world.machines();
        return machines.length === count && machines;
      }),

    /** The Machine API knows ages to the second, so Machines that are made after this count as newer. */
    nextSecond: () => sleep(1000 - (Date.now() % 1000)),

    /** Undoes what earlier tests did, and leaves exactly these MachineSets on the cluster. */
    async reset(...sets) {
      Object.assign(world.ec2, { provisionMs: 300, stalled: false, outcome: () => "boots" });
      for (const kind of [MACHINE_SETS, MACHINE_AUTOSCALERS, HEALTH_CHECKS, EVENTS]) {
        for (const { metadata } of await list(kind)) await world.remove(metadata.name, kind);
      }
      await world.remove("ssh-bastion", SERVICES, "test-ssh-bastion");
      await publishDefaults(world.cluster, world.bastionPort);
      await until(
        "an empty cluster",
        async () => (await list(MACHINES)).length + (await world.sets()).length === 0,
      );
      await world.cluster.apply(...sets);
    },
  };
  beforeAll(async () => {
    world.cluster = await borrowCluster(site);
    const options = { crds: crds(), startControllers: real ? startRealControllers : undefined };
    Object.assign(world, await startAwsCluster(site, world.cluster, options));
  });
  return world;
}
