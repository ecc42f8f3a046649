// Step 1: the args, checked, with the files that they name read. Nothing here asks the cluster.
import { clusterSchema } from "../../platform/config/cluster-schema.ts";
import { parseConfig } from "../../platform/config/parse-config.ts";
import { type Opening, openingAt } from "../../platform/config/window.ts";
import { failOn, ShiftyardError } from "../../platform/errors.ts";
import type { ClusterRef } from "../../platform/kube/kubeconfig.ts";
import { keyOf } from "../../platform/kube/objects.ts";
import { namespaceOf } from "../vm/kinds.ts";
import type { VmManager } from "./args.ts";
import { type LinkRules, linkRulesOf } from "./link-rules.ts";
import { type ByWindow, type PolicySettings, windowsOf } from "./policies.ts";
import { readLimits, type RunLimits } from "./run-limits.ts";
import { type Spec, templatePropagationSchema } from "./schema.ts";
import { EVERY_NAMESPACE, followedKinds, vmScope, type VmScope, watchedNamespaces } from "./scope.ts";
import { kindOf, readBundles, readTemplates, type Template } from "./template-documents.ts";

const argsSchema = templatePropagationSchema.extend({ cluster: clusterSchema.prefault({}) });

/** The settings that decide one VM's plan. They enter a plan's `version`, so their keys must stay. */
export interface PlanSettings extends PolicySettings {
  adoptUnknown: boolean;
  /** Absent unless it is set. */
  recordOnly?: true;
  includeManaged: VmManager[];
  /** Absent if there are none. */
  policies?: Spec["policies"];
}

export interface RolloutSettings extends Omit<Spec["rollout"], "concurrency"> {
  concurrency: number;
  /** How far the number of writes at a time may rise. */
  maxWrites: number;
}

export interface ResolvedSpec extends Spec {
  rollout: RolloutSettings;
  /** The component's name. */
  name: string;
  cluster: ClusterRef;
  /** The Templates in `files`, by `namespace/name`. */
  fileTemplates: Map<string, Template>;
  historyTemplates: Template[];
  vmScope: VmScope;
  settings: PlanSettings;
  linkRules: LinkRules;
  limits: RunLimits;
  /** The opening of each window that this run lies in, or else its next one. */
  openings: ByWindow<Opening & { isOpen: boolean; timeZone: string }>;
}

export function resolveConfig(name: string, args: unknown, limits: RunLimits = readLimits()): ResolvedSpec {
  const spec = parseConfig(argsSchema, args, "templatePropagation");
  const { onConflict, allow, adoptUnknown, vms, rollout, policies } = spec;
  failOn(unreachable(spec));
  const fileTemplates = readFiles(spec);
  const now = Date.now();
  const openings = Object.entries(windowsOf(spec)).map(([place, window]) => {
    const opening = openingAt(window, now);
    return [place, { ...opening, isOpen: opening.opens <= now, timeZone: window.timeZone }] as const;
  });
  return {
    ...spec,
    name,
    rollout: { ...rollout, concurrency: rollout.concurrency ?? 8, maxWrites: rollout.concurrency ?? 32 },
    fileTemplates,
    historyTemplates: readHistory(spec),
    vmScope: vmScope(spec, [...watchedNamespaces(spec), ...[...fileTemplates.keys()].map(namespaceOf)]),
    settings: {
      onConflict,
      allow,
      adoptUnknown,
      ...(spec.recordOnly && { recordOnly: true }),
      includeManaged: vms.includeManaged,
      restart: rollout.restart,
      ...(policies.length > 0 && { policies }),
    },
    linkRules: linkRulesOf(spec),
    limits,
    openings: Object.fromEntries(openings),
  };
}

function unreachable({ reach, vms }: Spec): string[] {
  if (vms.namespaces.length === 0) return [];
  return reach.flatMap(({ namespaces }, index) =>
    namespaces
      .filter((namespace) => namespace !== EVERY_NAMESPACE && !vms.namespaces.includes(namespace))
      .map(
        (namespace) =>
          `templatePropagation.reach[${index}].namespaces: ${namespace} is not in vms.namespaces, so its VMs are never read. Add it there, or remove vms.namespaces.`,
      ),
  );
}

function readFiles(spec: Spec): Map<string, Template> {
  const fallback = spec.filesNamespace ?? (spec.namespaces?.length === 1 ? spec.namespaces[0] : undefined);
  const templates = new Map<string, Template>();
  spec.files?.forEach((path, index) => {
    const place = `templatePropagation.files[${index}]`;
    for (const template of readTemplates(path, place, "refuse")) {
      const { name, namespace = fallback } = template.metadata;
      if (!namespace) {
        throw new ShiftyardError(
          `${place}: ${path} gives ${name} no namespace. Add metadata.namespace, or set templatePropagation.filesNamespace.`,
        );
      }
      const key = keyOf({ namespace, name });
      if (!followedKinds(spec).includes(kindOf(template))) {
        throw new ShiftyardError(
          `${place}: ${path} holds the ${kindOf(template)} ${name}. Add ${kindOf(template)} to templatePropagation.kinds.`,
        );
      }
      if (templates.has(key))
        throw new ShiftyardError(`${place}: ${path} defines ${key} a second time. Keep one.`);
      templates.set(key, { ...template, metadata: { ...template.metadata, namespace } });
    }
  });
  return templates;
}

function readHistory(spec: Spec): Template[] {
  return spec.history.flatMap((path, index) => readBundles(path, `templatePropagation.history[${index}]`));
}
