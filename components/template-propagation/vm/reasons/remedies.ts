// What would lift each thing that keeps a change from a VM.
import { someOf } from "../../../platform/text.ts";
import { KEEP_ANNOTATION, NO_RESTART_MARK } from "../annotations.ts";
import type { PlannedChange } from "../../plan/types.ts";

/** Causes that neither `allow` nor a change by hand lifts, by how their reasons read. */
const BY_REASON: [RegExp, string][] = [
  [/depends on a change/, "lift the hold or pin on the other change"],
  [/give it a default/, "give that parameter a default in the Template"],
  [/this login may not look/, "run with a login that may list these objects"],
  [/KubeVirt would refuse/, "change the VM or its source so that KubeVirt accepts it"],
  [
    /cannot migrate, so KubeVirt might evict it/,
    `stop the VM and run \`up\`, or let Shiftyard restart it: that needs restart: ifRequired, and no ${NO_RESTART_MARK} on the VM`,
  ],
  [
    /so KubeVirt would not start the VM/,
    "create that instancetype or preference, or correct its name in the Template",
  ],
  [/revision is missing/, "restore the VM's ControllerRevision, or change the name that its spec asks for"],
  [/with revisionName/, "remove revisionName from the VM's spec"],
];

/** `blocked` says that a broken rule, or the server, holds all of the VM's changes. */
export function remediesFor(change: PlannedChange, blocked: boolean): string[] {
  const { path, from, to, allow, objects = [] } = change;
  const byHand = to === undefined ? `remove ${path} from the VM` : `give the VM's ${path} the source's value`;
  const pin = `to keep the VM as it is, add ${path} to its annotation ${KEEP_ANNOTATION}`;
  const [, special] = BY_REASON.find(([pattern]) => pattern.test(change.reason ?? "")) ?? [];
  if (special) return change.outcome === "held" ? [special, pin] : [special];
  switch (change.outcome) {
    case "apply":
      return blocked ? ["change the VM or its source so that the rule is met", pin] : [];
    case "held":
      if (allow)
        return [
          `set allow: [${allow.join(", ")}], in a policy that matches this VM or for the whole stack`,
          `to do without it, set ignore: [${path}] in such a policy`,
          pin,
        ];
      if (objects.length > 0) return [`create or change ${someOf(objects, 10)}`, pin];
      return [byHand, pin];
    case "conflict":
      // What an owner removed stays removed under any `onConflict`.
      return from === undefined || change.reason?.includes("removed")
        ? [byHand, pin]
        : [
            byHand,
            "set onConflict: useTemplate, in a policy or for the whole stack; the change may then be held like any other",
            pin,
          ];
    case "waiting":
      return ["run `up` while rollout.window is open, or stop the VM first"];
    case "ignored":
      return [`take ${path}, or the path above it, out of that policy's ignore`];
    case "pinned":
      return [`take ${path}, or the path above it, out of the VM's annotation ${KEEP_ANNOTATION}`];
    default:
      return [];
  }
}
