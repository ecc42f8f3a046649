// The failures that a stack's state keeps: which of them still stand, and how a run adds its own.
import { refuseNewerFormat } from "../../../platform/format-version.ts";
import { digest } from "../../../platform/json.ts";
import type { KubeApi } from "../../../platform/kube/api.ts";
import { matchingPolicies } from "../../config/policies.ts";
import type { ResolvedSpec } from "../../config/resolve.ts";
import { parseKeepPaths, within } from "../../decide/keep-annotation.ts";
import { keysNamedBy } from "../../kubevirt/instancetypes/kinds.ts";
import type { Source } from "../../sources/source.ts";
import { parseKey, VMS } from "../../vm/kinds.ts";
import type { Failure, RecordedFailure, RolloutRecord } from "../outcomes.ts";

const FORMAT = 1;
const MAX_LIFTED = 200;

/** What a stack keeps for its rollouts, as its state has it. A stack that has never run has neither. */
export interface StoredRollouts {
  /** A `RolloutRecord`, as JSON. */
  record?: string | undefined;
  /** For `shiftyard/undo`. */
  key?: string | undefined;
}

/** What one rollout leaves in its outputs. Earlier releases left neither. */
export interface RolloutTrace {
  lastChangeAt?: string | null | undefined;
  failed?: Failure[] | undefined;
}

export const failureId = ({ vm, time }: Failure): string => `${vm} ${time}`;

export function parseRecord(text: string | undefined): RolloutRecord {
  if (!text) return { format: FORMAT, failures: [], lifted: [] };
  const record = JSON.parse(text) as RolloutRecord;
  refuseNewerFormat("This stack's record of rollouts", record.format, FORMAT);
  return record;
}

/** The record under today's config: another `rollout.retry` lifts a failure, and a policy may excuse it. */
export async function underConfig(
  api: KubeApi,
  spec: ResolvedSpec,
  record: RolloutRecord,
): Promise<RolloutRecord> {
  const rest = lift(
    record,
    ({ retry }) => spec.rollout.retry !== undefined && retry !== String(spec.rollout.retry),
  );
  const failures: RecordedFailure[] = [];
  for (const failure of rest.failures)
    failures.push({ ...failure, excused: (await isExcused(api, spec, failure)) || undefined });
  return { ...rest, failures };
}

async function isExcused(api: KubeApi, { policies }: ResolvedSpec, failure: Failure): Promise<boolean> {
  if (policies.length === 0) return false;
  const name = parseKey(failure.vm);
  const vm = (await api.get(VMS, name)) ?? { metadata: name };
  const matching = matchingPolicies(policies, [failure.template, ...keysNamedBy(vm)], vm.metadata);
  const ignored = matching.flatMap(({ ignore }) => parseKeepPaths(ignore.join()));
  const isNeverRestarted = matching.findLast(({ restart }) => restart)?.restart === "never";
  return failure.changes.some(({ path }) =>
    path ? ignored.some((each) => within(path, each) || within(each, path)) : isNeverRestarted,
  );
}

/** A fingerprint of the sources of a failed VM. Once it differs, the changes get another try. */
export function sourcesVersion(sources: readonly Source[], failure: Failure): string {
  return digest([
    sources.map(({ fingerprint, settings }) => [fingerprint, settings]),
    sharedVersionOf(sources, failure),
  ]);
}

/** The part of that fingerprint which the other rollouts that make these changes can see too. */
export function sharedVersionOf(sources: readonly Source[], { changes }: Failure): string {
  return digest(
    changes.map(({ source }) => source && sources.flatMap((each) => each.versionOf?.(source) ?? [])),
  );
}

export function lift(record: RolloutRecord, isLifted: (failure: RecordedFailure) => boolean): RolloutRecord {
  const { lifted = [], failures = [] } = Object.groupBy(record.failures, (each) =>
    isLifted(each) ? "lifted" : "failures",
  );
  return { ...record, failures, lifted: [...record.lifted, ...lifted.map(failureId)].slice(-MAX_LIFTED) };
}

/** The record after a run. A rollout that had no work, or was not targeted, gives the trace of its last run again. */
export function withTraces(
  record: RolloutRecord,
  { rollout: { maxFailures, retry } }: ResolvedSpec,
  traces: readonly (RolloutTrace & { sources: readonly Source[] })[],
): RolloutRecord {
  const failures = new Map(record.failures.map((failure) => [failureId(failure), failure]));
  for (const { failed, sources } of traces) {
    for (const failure of failed?.filter((each) => !record.lifted.includes(failureId(each))) ?? []) {
      const settings = {
        version: sourcesVersion(sources, failure),
        sharedVersion: sharedVersionOf(sources, failure),
        maxFailures,
        retry: retry?.toString(),
      };
      failures.set(failureId(failure), { ...settings, ...failures.get(failureId(failure)), ...failure });
    }
  }
  const times = [record, ...traces].flatMap(({ lastChangeAt }) => lastChangeAt ?? []);
  return { ...record, lastChangeAt: times.sort().at(-1), failures: [...failures.values()] };
}
