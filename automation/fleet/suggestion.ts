// How a first look at a cluster ends: what would reach the VMs that are not followed, and the config for the rest.
import { Document, isScalar, visit } from "yaml";
import { resolvePath } from "../../components/platform/files.ts";
import { type ClusterRef, isKubeconfigContent } from "../../components/platform/kube/kubeconfig.ts";
import { count, someOf } from "../../components/platform/text.ts";
import { adviceLines, fold } from "../../components/template-propagation/contract.ts";
import type { Suggestion } from "../report.ts";

const MAX_REASONS = 12;

/** The part of a stack's config that leads to the same cluster. */
export function clusterSection({ kubeconfig, context }: ClusterRef): object {
  const cluster = {
    // A stack's paths are relative to its project, which is not known here.
    ...(kubeconfig && !isKubeconfigContent(kubeconfig) && { kubeconfig: resolvePath(kubeconfig) }),
    ...(context && { context }),
  };
  return Object.keys(cluster).length > 0 ? { "shiftyard:cluster": cluster } : {};
}

export function stackFileText(section: Record<string, unknown>, cluster: ClusterRef): string {
  const config = {
    ...clusterSection(cluster),
    "shiftyard:templatePropagation": { ...section, recordOnly: true },
  };
  // Pulumi reads a mix of YAML 1.1 and 1.2, in which namespaces such as `no` and `0o7` need quotes.
  const document = new Document({ config }, { version: "1.1", compat: "core", aliasDuplicateObjects: false });
  visit(document, {
    Seq(_, list) {
      list.flow = list.items.every((item) => isScalar(item));
    },
    Pair(_, { key, value }) {
      if (!isScalar(key)) return;
      if (key.value === "reach")
        key.commentBefore =
          " Check these: a VM's owner chooses the Template that it names, and can then read it.";
      if (key.value === "recordOnly" && isScalar(value))
        value.comment = " for the first run; remove it to let changes through";
    },
  });
  return document.toString({ directives: false, flowCollectionPadding: false, lineWidth: 100 });
}

/** The config is never folded, so that it can be pasted. */
export function suggestionBlocks({ stackFile, others }: Suggestion): string[][] {
  const total = others.reduce((sum, { vms }) => sum + vms.length, 0);
  const reasons = others
    .slice(0, MAX_REASONS)
    .flatMap(({ reason, vms, advice }) => [
      ...fold(`  ${count(vms.length, "VM")} (${someOf(vms, 2)}): ${reason}`),
      ...adviceLines(advice, 4),
    ]);
  const more =
    others.length > MAX_REASONS ? [`  and ${count(others.length - MAX_REASONS, "more reason")}`] : [];
  return [
    total > 0 ? [`${count(total, "VM")} would not be followed:`, ...reasons, ...more] : [],
    stackFile
      ? [
          "To follow the VMs that can be followed, put this into a stack's file:",
          "",
          ...stackFile.trimEnd().split("\n"),
        ]
      : [],
  ];
}
