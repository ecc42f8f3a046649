// A component that runs under Pulumi's mocks. Every client asks here before it connects, so none reaches anything real.
import { AsyncLocalStorage } from "node:async_hooks";
import type { KubeObject } from "./kube/objects.ts";

export interface MockedRun {
  /** What the test's cluster holds. Undefined if the test has supplied none. */
  readonly objects: readonly KubeObject[] | undefined;
  /** What the component has published. */
  readonly reports: object[];
  /** Settles when the component has declared its children, or has failed. */
  readonly done: PromiseWithResolvers<void>;
  /** The test waits for `done`, so a failure need not also reject the component's outputs. */
  isAwaited: boolean;
}

/** Ends a component's work at the point where it would need a cluster or hypervisor that the test lacks. */
export class NothingSupplied extends Error {}

const current = new AsyncLocalStorage<MockedRun>();
const runs = new WeakMap<object, MockedRun>();
let supplied: readonly KubeObject[] | undefined;

/** For the components that are made from now on. */
export function supplyObjects(objects: readonly KubeObject[]): void {
  supplied = objects;
}

/** The run that the caller is a part of. Undefined under a real engine. */
export function mockedRun(): MockedRun | undefined {
  return current.getStore();
}

export function mockedRunOf(component: object): MockedRun | undefined {
  return runs.get(component);
}

/** Gives `unknown()` in place of a result if the work ended for lack of a cluster, or in an error that the test takes. */
export async function runMocked<Result>(
  component: object,
  work: () => Promise<Result>,
  unknown: () => Result,
): Promise<Result> {
  const run: MockedRun = { objects: supplied, reports: [], done: Promise.withResolvers(), isAwaited: false };
  runs.set(component, run);
  run.done.promise.catch(() => undefined);
  try {
    return await current.run(run, work);
  } catch (error) {
    if (error instanceof NothingSupplied) return unknown();
    run.done.reject(error);
    if (run.isAwaited) return unknown();
    throw error;
  } finally {
    run.done.resolve();
  }
}
