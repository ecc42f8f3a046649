import type { z } from "zod";
import { architectureOfType } from "../../machine-api/clones/eligibility.ts";
import { clusterSchema } from "../../platform/config/cluster-schema.ts";
import { parseConfig } from "../../platform/config/parse-config.ts";
import { failOn } from "../../platform/errors.ts";
import { CONFIG_PATH, poolPath } from "./path.ts";
import { workerPoolsSchema } from "./schema.ts";
import { awsSchema } from "../../machine-api/objects.ts";

const argsSchema = workerPoolsSchema.extend({ cluster: clusterSchema.prefault({}) });

/** The args, checked and with their defaults. */
export type Spec = z.output<typeof argsSchema>;
export type PoolSpec = Spec["pools"][string];

/** The pools that are not released, each with its name. */
export function managedPools({ pools }: Spec): [name: string, pool: PoolSpec][] {
  return Object.entries(pools).filter(([, { release }]) => !release);
}

/** The key that decides a pool's count, for messages. */
export function countPath(name: string, pool: PoolSpec | undefined): string {
  return `${poolPath(name)}.${pool?.autoscale ? "autoscale" : "replicas"}`;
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
  failOn(managedPools(spec).flatMap(([name, pool]) => providerSpecErrors(pool, poolPath(name))));
  failOn(doubleAdoptionErrors(spec));
  return spec;
}

function providerSpecErrors({ providerSpec }: PoolSpec, path: string): string[] {
  const issues = awsSchema.partial().safeParse(providerSpec).error?.issues ?? [];
  return [
    ...issues.map((issue) => `${path}.providerSpec.${issue.path.join(".")}: ${issue.message}.`),
    ...("value" in providerSpec
      ? [`${path}.providerSpec.value: write its keys right under providerSpec.`]
      : []),
    ...("instanceType" in providerSpec
      ? [`${path}.providerSpec.instanceType: use ${path}.instanceType.`]
      : []),
  ];
}

function doubleAdoptionErrors(spec: Spec): string[] {
  const adoptions = managedPools(spec).flatMap(([pool, { adopt }]) => adopt.map((set) => ({ pool, set })));
  return adoptions.flatMap((adoption) => {
    const first = adoptions.find(({ set }) => set === adoption.set);
    return first === adoption
      ? []
      : `${poolPath(adoption.pool)}.adopt: ${adoption.set} is already adopted by the pool ${first?.pool}. List it once.`;
  });
}
