import { z } from "zod";
import { bootstrapVmSchema } from "./bootstrap-vm/config/schema.ts";
import { libvirtClusterSchema } from "./libvirt-cluster/config/schema.ts";
import { clusterSchema } from "./platform/config/cluster-schema.ts";
import { ShiftyardError } from "./platform/errors.ts";
import { parseConfig } from "./platform/config/parse-config.ts";
import { promotionSchema } from "./platform/config/promotion-schema.ts";
import { rhelWorkersSchema } from "./rhel-workers/config/schema.ts";
import { templatePropagationSchema } from "./template-propagation/config/schema.ts";
import { resolvePropagation } from "./template-watcher/config/resolve.ts";
import { templateWatcherSchema } from "./template-watcher/config/schema.ts";
import { workerPoolsSchema } from "./worker-pools/config/schema.ts";

/** The `shiftyard:` keys of a stack file. */
export const stackSchema = z.strictObject({
  cluster: clusterSchema.optional(),
  bootstrapVm: bootstrapVmSchema.optional(),
  workerPools: workerPoolsSchema.optional(),
  libvirtCluster: libvirtClusterSchema.optional(),
  rhelWorkers: rhelWorkersSchema.optional(),
  templatePropagation: templatePropagationSchema.optional(),
  templateWatcher: templateWatcherSchema.optional(),
  promotion: promotionSchema.optional(),
});

/** The keys that each enable a component. */
export const COMPONENT_KEYS = Object.keys(stackSchema.shape).filter(
  (key) => key !== "cluster" && key !== "promotion",
);

export type StackConfig = z.input<typeof stackSchema>;

/**
 * Checks a whole stack before any component starts. `config` is Pulumi's: full keys, and JSON text for
 * sections. The sections come back as they were written, for the components to read.
 */
export function readStackConfig(config: Record<string, string>, project: string): StackConfig {
  const prefix = `${project}:`;
  const own = Object.entries(config).filter(([key]) => key.startsWith(prefix));
  const sections = Object.fromEntries(
    own.map(([key, value]) => [key.slice(prefix.length), parseSection(value)]),
  );
  const { cluster, promotion, ...components } = parseConfig(stackSchema, sections, "");
  if (Object.keys(components).length === 0) {
    throw new ShiftyardError(
      `This stack enables nothing. Add one of ${COMPONENT_KEYS.map((key) => prefix + key).join(", ")} to its file.`,
    );
  }
  if (components.templateWatcher) resolvePropagation(components.templateWatcher.propagation);
  return sections;
}

function parseSection(value: string): unknown {
  try {
    return JSON.parse(value);
  } catch {
    return value;
  }
}
