// What the watcher may do, and where: no more than its `propagation` calls for.
import {
  followedKinds,
  GLOBAL_NAMESPACE,
  INSTANCETYPE_KINDS,
  restartNamespaces,
  sameNameNamespaces,
  vmScope,
  watchedNamespaces,
} from "../../template-propagation/contract.ts";
import type { Spec } from "../config/resolve.ts";

export interface Rule {
  apiGroups: string[];
  resources: string[];
  verbs: string[];
  resourceNames?: string[];
}

/** A Role or, if it has no namespace, a ClusterRole. */
export interface Role {
  namespace: string | undefined;
  rules: Rule[];
}

const WHOLE_CLUSTER = [undefined];

const TEMPLATE_RESOURCES = {
  Template: ["template.openshift.io", "templates"],
  VirtualMachineTemplate: ["template.kubevirt.io", "virtualmachinetemplates"],
} satisfies Record<string, [group: string, resource: string]>;

const rule = (group: string, resource: string, ...verbs: string[]): Rule => ({
  apiGroups: [group],
  resources: [resource],
  verbs,
});

export function rolesOf({ name, namespace, propagation }: Spec): Role[] {
  const watched = watchedNamespaces(propagation);
  const { namespaces } = vmScope(propagation, watched);
  const withVms = namespaces ?? WHOLE_CLUSTER;
  const kinds = followedKinds(propagation);
  // Plain KubeVirt has no such namespace to put a Role in.
  const exists = (each: string) => each !== GLOBAL_NAMESPACE || kinds.includes("Template");
  const withSameNames = namespaces ? sameNameNamespaces(namespaces, watched).filter(exists) : WHOLE_CLUSTER;
  const withRestarts = restartNamespaces(propagation) ?? WHOLE_CLUSTER;

  const wanted: [where: (string | undefined)[], rule: Rule][] = [
    ...kinds.flatMap((kind): typeof wanted => [
      [watched, rule(...TEMPLATE_RESOURCES[kind], "list", "watch")],
      [withSameNames, rule(...TEMPLATE_RESOURCES[kind], "list")],
    ]),
    ...(propagation.instancetypes ? INSTANCETYPE_KINDS : []).map(
      ({ plural, clusterWide }): (typeof wanted)[number] => [
        clusterWide ? WHOLE_CLUSTER : withVms,
        rule("instancetype.kubevirt.io", plural, "get", "list", "watch"),
      ],
    ),
    [propagation.instancetypes ? withVms : [], rule("apps", "controllerrevisions", "get", "list", "create")],
    [withVms, rule("kubevirt.io", "virtualmachines", "get", "list", "watch", "patch")],
    [withVms, rule("kubevirt.io", "virtualmachineinstances", "get")],
    [withRestarts, rule("subresources.kubevirt.io", "virtualmachines/restart", "update")],
    [withRestarts, rule("policy", "poddisruptionbudgets", "list")],
    [withRestarts, rule("kubevirt.io", "virtualmachineinstancemigrations", "list")],
    [withRestarts, rule("export.kubevirt.io", "virtualmachineexports", "list")],
    [withVms, rule("", "events", "create")],
    [[namespace], { ...rule("coordination.k8s.io", "leases", "get", "patch"), resourceNames: [name] }],
  ];
  // These need a ClusterRole, which a watcher that is confined to namespaces must be able to do without.
  if (wanted.some(([where]) => where.includes(undefined)))
    wanted.push(
      [WHOLE_CLUSTER, rule("kubevirt.io", "kubevirts", "list")],
      [WHOLE_CLUSTER, rule("", "nodes", "list")],
    );
  const placed = wanted.flatMap(([where, rule]) =>
    [...new Set(where)].map((namespace) => ({ namespace, rule })),
  );
  return [...Map.groupBy(placed, ({ namespace }) => namespace)].map(([namespace, same]) => ({
    namespace,
    rules: same.map((each) => each.rule),
  }));
}
