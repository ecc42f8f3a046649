// What the watcher may do, and where: no more than its `propagation` calls for.
import { z } from "zod";
import { parseConfig } from "../platform/config/parse-config.ts";
import { namespaceName } from "../platform/config/values.ts";
import type { Spec } from "./config/schema.ts";

export interface Rule {
  apiGroups: string[];
  resources: string[];
  verbs: string[];
  resourceNames?: string[];
}

/** Rules for one namespace, or with none for the whole cluster. */
export interface Grant {
  namespace: string | undefined;
  rules: Rule[];
}

/** Templates here reach VMs in every namespace. */
const GLOBAL_NAMESPACE = "openshift";

// Only the keys that bear on rights. The watcher checks the rest when it starts.
const reachSchema = z.looseObject({
  namespaces: z.array(namespaceName).min(1).default([GLOBAL_NAMESPACE]),
  files: z.array(z.unknown()).max(0, "must be empty. Apply Templates from another stack.").optional(),
  vms: z.looseObject({ namespaces: z.array(namespaceName).default([]) }).prefault({}),
  rollout: z.looseObject({ restart: z.string().optional() }).prefault({}),
});

const rule = (group: string, resource: string, ...verbs: string[]): Rule => ({
  apiGroups: [group],
  resources: [resource],
  verbs,
});

export function grantsOf(spec: Pick<Spec, "name" | "namespace" | "propagation">): Grant[] {
  const { namespaces, vms, rollout } = parseConfig(
    z.object({ propagation: reachSchema }),
    spec,
    "templateWatcher",
  ).propagation;
  const reached = namespaces.includes(GLOBAL_NAMESPACE) ? [undefined] : namespaces;
  const vmNamespaces: (string | undefined)[] = vms.namespaces.length > 0 ? vms.namespaces : reached;
  // A VM that names only its Template may mean a namesake in its own namespace, or in the global one.
  const namesakes = [...vmNamespaces, GLOBAL_NAMESPACE].filter((each) => !namespaces.includes(each ?? ""));
  const restarts = rollout.restart === "ifRequired" ? vmNamespaces : [];

  const wanted: [where: (string | undefined)[], rule: Rule][] = [
    [namespaces, rule("template.openshift.io", "templates", "list", "watch")],
    [namesakes, rule("template.openshift.io", "templates", "list")],
    [vmNamespaces, rule("kubevirt.io", "virtualmachines", "get", "list", "watch", "patch")],
    [vmNamespaces, rule("kubevirt.io", "virtualmachineinstances", "get")],
    [restarts, rule("subresources.kubevirt.io", "virtualmachines/restart", "update")],
    [vmNamespaces, rule("", "events", "create")],
    [
      [spec.namespace],
      { ...rule("coordination.k8s.io", "leases", "get", "patch"), resourceNames: [spec.name] },
    ],
  ];
  const placed = wanted.flatMap(([where, rule]) =>
    [...new Set(where)].map((namespace) => ({ namespace, rule })),
  );
  return [...Map.groupBy(placed, ({ namespace }) => namespace)].map(([namespace, same]) => ({
    namespace,
    rules: same.map((each) => each.rule),
  }));
}
