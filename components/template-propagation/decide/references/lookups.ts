// What the planner may ask about the objects beside a VM.
import { digest } from "../../../platform/json.ts";
import type { LabelSelector } from "../../../platform/kube/label-selector.ts";
import type { KindName } from "../../vm/other-objects.ts";
import type { ObjectReference } from "./object-references.ts";

export interface NamedSelector {
  name: string;
  selector: LabelSelector;
}

/** `unlisted` means that the login may not list the kind, or the cluster lacks it. Undefined is not known yet. */
export type Answer<T> = T | "unlisted" | undefined;

export interface Lookups {
  exists(reference: ObjectReference): Answer<boolean>;
  /** The objects of a kind that select a pod with these labels. */
  selecting(kind: KindName, namespace: string, labels: Record<string, string>): Answer<NamedSelector[]>;
}

/** Answers by question. The program hands them to the provider, which so plans with the same facts. */
export type Answers = Record<string, Answer<boolean | NamedSelector[]>>;

/** Answers from `answers`. What they lack is asked of `source`, if there is one, and added to them. */
export function recordedLookups(answers: Answers, source?: Lookups): Lookups {
  const recorded = <T extends boolean | NamedSelector[]>(question: string[], ask: () => Answer<T>) =>
    (answers[question.join(" ")] ??= ask()) as Answer<T>;
  return {
    exists: (reference) =>
      recorded([reference.kind, reference.namespace, reference.name], () => source?.exists(reference)),
    selecting: (kind, namespace, labels) =>
      recorded([kind, namespace, digest(labels)], () => source?.selecting(kind, namespace, labels)),
  };
}
