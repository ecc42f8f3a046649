// `shiftyard/testing`: for programs that run under `pulumi.runtime.setMocks`, as docs/reference/library.md lists it.
import { type ComponentResource, runtime } from "@pulumi/pulumi";
import { z } from "zod";
import { ShiftyardError } from "./platform/errors.ts";
import { digest, isObject } from "./platform/json.ts";
import type { KubeObject } from "./platform/kube/objects.ts";
import { type MockedRun, mockedRunOf, supplyObjects } from "./platform/mocked.ts";
import { monitorIdle } from "./platform/pulumi/sdk-internals.ts";
import { readDocuments } from "./platform/yaml.ts";
import type { PropagationReport, TemplatePropagation } from "./template-propagation/index.ts";

const objectSchema = z.looseObject({
  apiVersion: z.string(),
  kind: z.string(),
  metadata: z.looseObject({ name: z.string() }),
});

/**
 * Says what the cluster holds, for the components that are made from now on. Each argument is an object, or the
 * path of a YAML or JSON file with any number of them, such as `oc get -o yaml` prints.
 */
export function mockCluster(...sources: readonly (object | string)[]): void {
  const objects = sources.flatMap((source, index) => {
    const isFile = typeof source === "string";
    const documents: unknown[] = isFile ? readDocuments(source, "mockCluster") : [source];
    return documents
      .flatMap((each): unknown[] => (isObject(each) && Array.isArray(each.items) ? each.items : [each]))
      .map((each) =>
        asStored(each, isFile ? `mockCluster: ${source}` : `mockCluster: argument ${index + 1}`),
      );
  });
  supplyObjects(objects);
}

/** Resolves when the mocks have seen the component's children. It rejects with the error that a preview would show. */
export async function declared(component: ComponentResource): Promise<void> {
  await finishedRun(component);
}

/** The plan that a preview would print, as data. */
export async function planOf(propagation: TemplatePropagation): Promise<PropagationReport> {
  const { reports } = await finishedRun(propagation);
  const plan = reports.find((report) => isObject(report) && report.component === "TemplatePropagation");
  if (plan) return plan as PropagationReport;
  throw new ShiftyardError("This component has no plan. Call mockCluster() before you make it.");
}

async function finishedRun(component: ComponentResource): Promise<MockedRun> {
  const run = mockedRunOf(component);
  if (!run)
    throw new ShiftyardError("This is not a component of Shiftyard's that was made under setMocks().");
  run.isAwaited = true;
  // The next test may set other mocks, which would not know this one's resources.
  await run.done.promise.finally(() => monitorIdle(runtime));
  return run;
}

/** With the fields that an API server would fill in. */
function asStored(given: unknown, place: string): KubeObject {
  const problem = objectSchema.safeParse(given).error?.issues[0];
  if (problem) {
    const field = problem.path.join(".") || "fields";
    throw new ShiftyardError(
      `${place} has an object with no ${field}. Give each its apiVersion, kind and metadata.name.`,
    );
  }
  const object = structuredClone(given) as KubeObject;
  const uid = digest([object.kind, object.metadata.namespace, object.metadata.name]);
  return { ...object, metadata: { uid, resourceVersion: "1", generation: 1, ...object.metadata } };
}
