// How a Machine stands with its set's template: what can change in place, and what takes a new Machine.
import { z } from "zod";
import { encodeAnnotation } from "../../machine-api/clones/annotations.ts";
import { isSpot } from "../../machine-api/clones/eligibility.ts";
import {
  type AwsConfig,
  type Machine,
  type MachineTemplate,
  type Taint,
  taintSchema,
} from "../../machine-api/objects.ts";
import {
  hasTaint,
  isSameTaint,
  type NodeChange,
  type NodeSettings,
} from "../../machine-api/rollout/in-place.ts";
import { parseJson, sameJson } from "../../platform/json.ts";
import { oneLine } from "../../platform/text.ts";
import { isNodeRole } from "../plan/misfits.ts";
import {
  ACCELERATOR_LABEL,
  digestOf,
  isMadeFrom,
  NODE_ANNOTATION,
  nodeSettingsOf,
  POOL_LABEL,
  type PoolTemplate,
  rolesIn,
  TEMPLATE_ANNOTATION,
  withoutZeros,
} from "../plan/template.ts";

/** A newer boot image alone makes no Machine outdated. Spot is compared apart, as it has two spellings. */
const NOT_COMPARED = ["ami", "apiVersion", "kind", "metadata", "marketType"];
/** The Machine API's webhook fills these in where a template has none. */
const DEFAULTED = ["credentialsSecret", "userDataSecret", "instanceType"];

const settingsSchema = z.object({ labels: z.record(z.string(), z.string()), taints: z.array(taintSchema) });

export type OutdatedReason =
  | { kind: "instanceType"; from: string; to: string }
  | { kind: "providerSpec"; fields: string[] }
  | { kind: "role" }
  | { kind: "noExecuteTaint"; keys: string[] }
  | { kind: "cannotPatch" };

export interface Verdict {
  /** Empty if it needs no replacement. */
  reasons: OutdatedReason[];
  change?: Omit<NodeChange, "machines"> | undefined;
}

export interface Templates extends Pick<PoolTemplate, "template" | "asked" | "adopted"> {
  /** The one that the set has on the cluster. */
  before: MachineTemplate | undefined;
}

export function judge(machine: Machine, templates: Templates, mayPatch: boolean): Verdict {
  const { template, asked } = templates;
  const own = nodeSettingsOf(machine.spec);
  const wanted = nodeSettingsOf(template.spec);
  const askedFor = nodeSettingsOf(asked.spec);
  const { recorded, isVouchedFor } = originOf(machine, templates);

  // A new NoExecute taint evicts pods without asking their budgets, and a role can reboot the Node.
  const held = wanted.taints.filter((taint) => taint.effect === "NoExecute" && !hasTaint(own.taints, taint));
  const changesRole =
    !isMadeFrom(template, machine.metadata) &&
    !sameJson(rolesIn(recorded), rolesIn(askedFor)) &&
    !sameJson(rolesIn(own), rolesIn(wanted));
  const reasons: OutdatedReason[] = isVouchedFor ? [] : instanceReasons(machine, template);
  const isOtherType = reasons.some(({ kind }) => kind === "instanceType");
  if (changesRole) reasons.push({ kind: "role" });
  if (held.length > 0) reasons.push({ kind: "noExecuteTaint", keys: held.map(({ key }) => key) });

  // A taint that turns into a NoExecute one stays as it is, or the Node would be open to every pod meanwhile.
  const isHeld = (taint: Taint) =>
    held.some((one) => isSameTaint(one, taint)) ||
    (held.some(({ key }) => key === taint.key) && !wanted.taints.some((one) => isSameTaint(one, taint)));
  const spared = sparedOf(machine, templates, recorded);
  const isSpared = (taint: Taint) => spared.taints.some((one) => isSameTaint(one, taint));
  const withSpared = ({ labels, taints }: NodeSettings): NodeSettings => ({
    labels: { ...labels, ...spared.labels },
    taints: [...taints.filter((taint) => !isSpared(taint)), ...spared.taints],
  });
  const harmless = (settings: NodeSettings, ...without: string[]): NodeSettings => ({
    labels: pick(
      settings.labels,
      (key) => !isNodeRole(key) && !without.includes(key) && !Object.hasOwn(spared.labels, key),
    ),
    taints: settings.taints.filter((taint) => !isHeld(taint) && !isSpared(taint)),
  });
  if (!mayPatch) {
    if (!isSame(harmless(recorded, POOL_LABEL), harmless(askedFor, POOL_LABEL)))
      reasons.push({ kind: "cannotPatch" });
    return { reasons };
  }
  const to = isOtherType ? harmless(wanted, ACCELERATOR_LABEL) : harmless(wanted);
  if (isSame(harmless(recorded), harmless(askedFor)) && includes(own, to)) return { reasons };

  const reached = {
    labels: { ...harmless(askedFor).labels, ...pick(recorded.labels, isNodeRole) },
    taints: [...harmless(askedFor).taints, ...recorded.taints.filter(isHeld)],
  };
  const isCurrent = reasons.length === 0;
  const annotations = {
    [NODE_ANNOTATION]: encodeAnnotation(isCurrent ? askedFor : withSpared(reached)),
    ...(isCurrent && { [TEMPLATE_ANNOTATION]: digestOf(asked) }),
  };
  const change = {
    from: harmless(recorded),
    to,
    pendingAnnotations: { [NODE_ANNOTATION]: encodeAnnotation(withSpared(recorded)) },
    metadata: { labels: pick(askedFor.labels, (key) => key === POOL_LABEL), annotations },
  };
  return { reasons, change };
}

export function describeReason(reason: OutdatedReason): string {
  switch (reason.kind) {
    case "instanceType":
      return `${oneLine(reason.from)} -> ${reason.to}`;
    case "providerSpec":
      return `another ${oneLine(reason.fields.join(", "))}`;
    case "role":
      return "another role";
    case "noExecuteTaint":
      return `the new NoExecute taint ${reason.keys.join(", ")}`;
    case "cannotPatch":
      return "other labels or taints";
  }
}

/**
 * The labels and taints that the pool gave a Machine. It is vouched for if its digest is that of today's template
 * with those. A Machine with no record of them is tried with the likely ones.
 */
function originOf(
  { metadata, spec }: Machine,
  { template, asked, before }: Templates,
): { recorded: NodeSettings; isVouchedFor: boolean } {
  const stored = settingsSchema.safeParse(parseJson(metadata.annotations?.[NODE_ANNOTATION])).data;
  if (isMadeFrom(template, metadata))
    return { recorded: stored ?? nodeSettingsOf(asked.spec), isVouchedFor: true };
  const own = nodeSettingsOf(spec);
  const sets = nodeSettingsOf(before?.spec);
  const shared = {
    labels: pick(own.labels, (key) => Object.hasOwn(sets.labels, key)),
    taints: own.taints.filter((taint) => sets.taints.some((one) => isSameTaint(one, taint))),
  };
  const vouched = (stored ? [stored] : [shared, own]).find(({ labels, taints }) => {
    const none = asked.spec.taints?.length === 0 ? [] : undefined;
    const then = { metadata: { ...asked.spec.metadata, labels }, taints: taints.length > 0 ? taints : none };
    return (
      digestOf({ ...asked, spec: { ...asked.spec, ...then } }) === metadata.annotations?.[TEMPLATE_ANNOTATION]
    );
  });
  return { recorded: stored ?? vouched ?? shared, isVouchedFor: vouched !== undefined };
}

/** What an adopted set's template had and this Machine had not. It reaches the Machine only if the config gives it. */
function sparedOf({ metadata, spec }: Machine, { adopted }: Templates, recorded: NodeSettings): NodeSettings {
  const { labels = {}, taints = [] } = adopted ?? {};
  const own = nodeSettingsOf(spec);
  // If the Machine's record differs too, the config has given another value, and now takes it back.
  const asked = metadata.annotations?.[NODE_ANNOTATION] ? recorded : { labels, taints };
  return {
    labels: pick(
      labels,
      (key) => !isNodeRole(key) && own.labels[key] !== labels[key] && asked.labels[key] === labels[key],
    ),
    taints: taints.filter(
      (taint) =>
        taint.effect !== "NoExecute" && !hasTaint(own.taints, taint) && hasTaint(asked.taints, taint),
    ),
  };
}

function instanceReasons({ spec }: Machine, template: MachineTemplate): OutdatedReason[] {
  const aws = template.spec.providerSpec.value;
  const machineAws = spec?.providerSpec.value ?? {};
  const has = withoutZeros(machineAws);
  const wants = withoutZeros(aws);
  const differing = Object.keys({ ...has, ...wants }).filter(
    (key) =>
      !NOT_COMPARED.includes(key) &&
      (key in wants || !DEFAULTED.includes(key)) &&
      !sameJson(has[key], wants[key]),
  );
  if (isSpot(machineAws as AwsConfig) !== isSpot(aws)) differing.push("spotMarketOptions");
  const fields = [...new Set(differing)].filter((key) => key !== "instanceType").sort();
  const from = typeof has.instanceType === "string" ? has.instanceType : "";
  return [
    ...(differing.includes("instanceType")
      ? [{ kind: "instanceType", from, to: aws.instanceType ?? "" } as const]
      : []),
    ...(fields.length > 0 ? [{ kind: "providerSpec", fields } as const] : []),
  ];
}

function includes(all: NodeSettings, { labels, taints }: NodeSettings): boolean {
  return (
    Object.entries(labels).every(([key, value]) => all.labels[key] === value) &&
    taints.every((taint) => hasTaint(all.taints, taint))
  );
}

function isSame(a: NodeSettings, b: NodeSettings): boolean {
  return includes(a, b) && includes(b, a);
}

function pick(labels: Record<string, string>, isKept: (key: string) => boolean): Record<string, string> {
  return Object.fromEntries(Object.entries(labels).filter(([key]) => isKept(key)));
}
