import type { z } from "zod";
import { architectureOfType } from "../../machine-api/clones/eligibility.ts";
import { clusterSchema } from "../../platform/config/cluster-schema.ts";
import { parseConfig } from "../../platform/config/parse-config.ts";
import { failOn } from "../../platform/errors.ts";
import { CONFIG_PATH, poolPath } from "./path.ts";
import { workerPoolsSchema } from "./schema.ts";

const argsSchema = workerPoolsSchema.extend({ cluster: clusterSchema.prefault({}) });

/** The args, checked and with their defaults. */
export type Spec = z.output<typeof argsSchema>;
export type PoolSpec = Spec["pools"][string];

/** The pools that are not released, each with its name. */
export function managedPools({ pools }: Spec): [name: string, pool: PoolSpec][] {
  return Object.entries(pools).filter(([, { release }]) => !release);
}

export function resolveConfig(args: unknown): Spec {
  const spec = parseConfig(argsSchema, args, CONFIG_PATH);
  failOn(
    Object.entries(spec.pools).flatMap(([name, { architecture, instanceType }]) =>
      architecture && instanceType && architecture !== architectureOfType(instanceType)
        ? `${poolPath(name)}.architecture: ${architecture} does not fit the instanceType ${instanceType}. Change one of them.`
        : [],
    ),
  );
  return spec;
}
