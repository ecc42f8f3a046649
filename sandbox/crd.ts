import type { JsonObject } from "../components/platform/json.ts";
import type { KubeObject } from "../components/platform/kube/objects.ts";
import { kindOf } from "./cluster.ts";

export interface CrdOptions {
  clusterScoped?: boolean;
  shortNames?: string[];
  subresources?: JsonObject;
  /** What `oc get` shows, as `{ heading: jsonPath }`. */
  columns?: Record<string, string>;
}

/** A CRD that accepts any fields. Tests swap in the real one where they have it. */
export function openCrd(apiVersion: string, kind: string, options: CrdOptions = {}): KubeObject {
  const [group = "", version = ""] = apiVersion.split("/");
  const { plural } = kindOf({ apiVersion, kind });
  const columns = Object.entries(options.columns ?? {});
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `${plural}.${group}` },
    spec: {
      group,
      scope: options.clusterScoped ? "Cluster" : "Namespaced",
      names: { kind, plural, shortNames: options.shortNames ?? [] },
      versions: [
        {
          name: version,
          served: true,
          storage: true,
          subresources: options.subresources ?? {},
          additionalPrinterColumns: columns.map(([name, jsonPath]) => ({ name, jsonPath, type: "string" })),
          schema: { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } },
        },
      ],
    },
  };
}
