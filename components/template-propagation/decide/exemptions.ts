// The fields of one VM that no source may change: those that a policy ignores, and those that its owner keeps.
import type { JsonObject } from "../../platform/json.ts";
import type { KubeObject } from "../../platform/kube/objects.ts";
import { oneLine } from "../../platform/text.ts";
import type { MatchedPolicy } from "../config/policies.ts";
import type { View } from "../sources/source.ts";
import { KEEP_ANNOTATION } from "../vm/annotations.ts";
import type { Path } from "../vm/model/tree.ts";
import type { Reason } from "../vm/reasons/reasons.ts";
import { coveredBy, parseKeepPaths, unmatchedKeepPaths } from "./keep-annotation.ts";

type Exemption = Reason<"ignoredByPolicy" | "keptByOwner">;

export class Exemptions {
  readonly #keepPaths: string[];
  readonly #view: View;
  readonly #lists: { reason: Exemption; covers: (path: Path) => boolean }[];

  constructor({ metadata }: KubeObject, policies: readonly MatchedPolicy[], view: View) {
    const covering = (paths: string[]) => coveredBy(paths, view.moves, view.live);
    this.#view = view;
    this.#keepPaths = parseKeepPaths(metadata.annotations?.[KEEP_ANNOTATION]);
    this.#lists = policies.map(({ index, ignore }) => ({
      reason: { kind: "ignoredByPolicy", policy: index },
      covers: covering(parseKeepPaths(ignore.join())),
    }));
    this.#lists.push({ reason: { kind: "keptByOwner" }, covers: covering(this.#keepPaths) });
  }

  of(path: Path): Exemption | undefined {
    return this.#lists.find(({ covers }) => covers(path))?.reason;
  }

  /** About kept paths that match nothing in this model of the VM, and so are most likely misspelt. */
  warnings(live: JsonObject): string[] {
    return unmatchedKeepPaths(this.#keepPaths, live, this.#view.model).map(
      (path) => `${KEEP_ANNOTATION} names ${oneLine(path, 80)}, which matches nothing`,
    );
  }
}
