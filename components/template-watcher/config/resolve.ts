import { z } from "zod";
import { clusterSchema } from "../../platform/config/cluster-schema.ts";
import { parseConfig } from "../../platform/config/parse-config.ts";
import {
  type Spec as PropagationSpec,
  templatePropagationSchema,
} from "../../template-propagation/contract.ts";
import { templateWatcherSchema } from "./schema.ts";

export const PLACE = "templateWatcher";

const argsSchema = templateWatcherSchema.extend({ cluster: clusterSchema.prefault({}) });

/** What `shiftyard watch` accepts. With anything else the new pod would exit, after the working one is gone. */
const watchableSchema = templatePropagationSchema
  .refine(({ files }) => !files?.length, {
    path: ["files"],
    error: "must be empty. Apply Templates from another stack.",
  })
  .refine(({ kinds, instancetypes, rules }) => kinds?.length !== 0 || rules.length > 0 || instancetypes, {
    path: ["kinds"],
    error: "is empty, so there is nothing to watch. Name a kind, or set instancetypes or rules.",
  })
  .refine(
    ({ namespaces, instancetypes, rules }) => namespaces?.length !== 0 || rules.length > 0 || instancetypes,
    {
      path: ["namespaces"],
      error: "is empty, so there is nothing to watch. Name a namespace.",
    },
  );

export interface Spec extends Omit<z.output<typeof argsSchema>, "propagation"> {
  /** Checked, and with its defaults. */
  propagation: PropagationSpec;
  /** The pod gets this one, so that a new default in a later Shiftyard does not restart it. */
  propagationAsWritten: Record<string, unknown>;
}

export function resolveConfig(args: unknown): Spec {
  const { propagation, ...rest } = parseConfig(argsSchema, args, PLACE);
  return { ...rest, propagation: resolvePropagation(propagation), propagationAsWritten: propagation };
}

export function resolvePropagation(propagation: Record<string, unknown>): PropagationSpec {
  return parseConfig(z.object({ propagation: watchableSchema }), { propagation }, PLACE).propagation;
}
