import { z } from "zod";
import {
  machineCount,
  mapOf,
  minutes,
  objectName,
  overrideFields,
  reclaim,
  replicas,
  rootDisk,
  sources,
  taint,
} from "../../machine-api/schema.ts";
import { narrowingList } from "../../platform/config/values.ts";
import { windowSchema } from "../../platform/config/window.ts";

const SHORT_NAME = /^[a-z0-9]([a-z0-9-]{0,18}[a-z0-9])?$/;

const poolName = z.string().regex(SHORT_NAME, "is not a pool's name. Use up to 20 of a-z, 0-9 and hyphens.");

const autoscale = z
  .strictObject({
    min: machineCount.default(0).describe("The fewest Machines of all zones together."),
    max: machineCount.min(1).describe("The most Machines of all zones together. At least one for each zone."),
  })
  .refine(({ min, max }) => min <= max, "has a min that is above its max.")
  .meta({ title: "WorkerPoolAutoscaleArgs" });

const update = z
  .strictObject({
    strategy: z
      .enum(["onDelete", "rolling"])
      .default("onDelete")
      .describe(
        "`rolling` has `up` replace outdated Machines. With `onDelete`, they stay until you delete them.",
      ),
    maxSurge: machineCount.default(1).describe("How many Machines the whole pool may have above its count."),
    maxUnavailable: machineCount
      .default(0)
      .describe("How many Ready Nodes the whole pool may have below its count."),
    drainTimeoutSeconds: z
      .int()
      .min(1)
      .max(86_400)
      .default(1800)
      .describe("How long one drain may take before the rollout stops. It is never forced."),
    window: windowSchema({ window: "WorkerPoolWindowArgs" })
      .optional()
      .describe("When a replacement may begin. If unset: at any time."),
  })
  .refine(
    ({ maxSurge, maxUnavailable }) => maxSurge + maxUnavailable > 0,
    "has 0 for both maxSurge and maxUnavailable, so nothing could be replaced. Raise one.",
  )
  .refine(
    ({ strategy, window }) => strategy === "rolling" || !window,
    "has a window, which needs strategy: rolling.",
  )
  .meta({ title: "WorkerPoolUpdateArgs" });

const pool = z
  .strictObject({
    adopt: narrowingList(objectName).describe(
      "MachineSets that exist, and become this pool's sets in place of clones. A set that leaves this list is deleted.",
    ),
    zones: narrowingList(
      z.string().regex(/^[a-z]{2,}(-[a-z0-9]+){2,}$/, "is not an availability zone, such as us-east-1a."),
    ).describe("If unset: every zone that has a source. The set of a zone that leaves this list is deleted."),
    replicas: replicas
      .meta({ title: "WorkerPoolReplicasArgs" })
      .optional()
      .describe(
        "How many Machines. Without this or `autoscale`, each set starts with one, which `oc scale` may then change.",
      ),
    autoscale: autoscale
      .optional()
      .describe("Leave the count to the cluster autoscaler, within limits that are spread over the zones."),
    role: z
      .string()
      .regex(SHORT_NAME, "is not a role, such as infra. Use up to 20 of a-z, 0-9 and hyphens.")
      .refine((role) => !["master", "control-plane"].includes(role), "is for the control plane. Use another.")
      .optional()
      .describe("The Machines' role, such as `infra`. Nodes get the label `node-role.kubernetes.io/<role>`."),
    spot: z.boolean().optional().describe("Spot instances, or on-demand ones. If unset: as the source."),
    architecture: z
      .enum(["x86_64", "arm64"])
      .optional()
      .describe(
        "If unset: that of the instance type. Another than the source's gets the release's own image.",
      ),
    ...overrideFields,
    rootDisk: rootDisk
      .meta({ title: "WorkerPoolRootDiskArgs" })
      .prefault({})
      .describe("Changes to the source's root disk."),
    taints: z
      .array(taint.meta({ title: "WorkerPoolTaintArgs" }))
      .default([])
      .describe("Node taints besides the source's."),
    providerSpec: z
      .record(z.string(), z.unknown())
      .default({})
      .describe(
        "Merged into the Machines' `providerSpec.value` last. Maps are merged, and lists are replaced.",
      ),
    update: update.prefault({}).describe("How a change reaches Machines that cannot take it in place."),
    autoRepair: z
      .boolean()
      .default(false)
      .describe("Have a MachineHealthCheck replace the Machines whose Nodes stay NotReady."),
    release: z
      .boolean()
      .default(false)
      .describe("Stop managing the pool. Its sets and autoscalers run on, and are no longer this stack's."),
  })
  .refine(({ replicas, autoscale }) => !(replicas && autoscale), "has both replicas and autoscale. Keep one.")
  .refine(
    ({ adopt, zones }) => adopt.length === 0 || zones.length === 0,
    "has both adopt and zones. Keep one.",
  )
  .meta({ title: "WorkerPoolArgs" });

export const workerPoolsSchema = z
  .strictObject({
    pools: mapOf(poolName, pool)
      .refine(
        (pools) => Object.keys(pools).length > 0,
        "has no pool. Add one, such as infra: { role: infra }. To remove the last pool, run `pulumi destroy`.",
      )
      .describe("The pools, by name. Each is one MachineSet for each zone, named `<source>-<pool>`."),
    sources: sources
      .meta({ title: "WorkerPoolsSourcesArgs" })
      .prefault({})
      .describe(
        "Which MachineSets to clone. If unset: the plain, on-demand worker sets that the installer makes.",
      ),
    timeouts: z
      .strictObject({ nodesMinutes: minutes.default(20).describe("For all Nodes to be Ready.") })
      .meta({ title: "WorkerPoolsTimeoutsArgs" })
      .prefault({})
      .describe("How long `up` may wait."),
    reclaim,
    deleteJoined: z
      .boolean()
      .default(false)
      .describe(
        "Let `up` and `destroy` delete a set that has Nodes, or trade Ready Nodes for ones that are not.",
      ),
  })
  .describe("Clones AWS MachineSets as pools of CoreOS workers, such as GPU, infra, spot or arm64 ones.")
  .meta({ title: "WorkerPoolsArgs" });
