// Pods on a real API server that has no kubelet and no controllers.
import { PODS } from "../../../components/libvirt-cluster/maintenance/drain.ts";

const BUDGETS = { apiVersion: "policy/v1", plural: "poddisruptionbudgets" };

/** A pod that is Ready. With no grace period it is gone once it is evicted, as nothing here would end it. */
export async function runPod(cluster, key, nodeName, { metadata = {}, grace = 0, phase = "Running" } = {}) {
  const [namespace, name] = key.split("/");
  await cluster.apply({ apiVersion: "v1", kind: "ServiceAccount", metadata: { namespace, name: "default" } });
  await cluster.api.create(PODS, {
    metadata: { namespace, name, labels: { app: name }, ...metadata },
    spec: { nodeName, terminationGracePeriodSeconds: grace, containers: [{ name: "app", image: "app" }] },
  });
  await reportPodReady(cluster, key, phase);
}

export function reportPodReady(cluster, key, phase = "Running") {
  const [namespace, name] = key.split("/");
  const conditions = [{ type: "Ready", status: "True", lastTransitionTime: new Date().toISOString() }];
  return cluster.api.patch(
    PODS,
    { namespace, name },
    { status: { phase, conditions } },
    { subresource: "status" },
  );
}

/** Gives the pod a budget that allows this many evictions. */
export async function budgetFor(cluster, key, disruptionsAllowed) {
  const [namespace, name] = key.split("/");
  const spec = { minAvailable: 1, selector: { matchLabels: { app: name } } };
  await cluster.apply({
    apiVersion: "policy/v1",
    kind: "PodDisruptionBudget",
    metadata: { namespace, name },
    spec,
  });
  const currentHealthy = 1 + disruptionsAllowed;
  const status = {
    observedGeneration: 1,
    disruptionsAllowed,
    currentHealthy,
    desiredHealthy: 1,
    expectedPods: 2,
  };
  await cluster.api.patch(BUDGETS, { namespace, name }, { status }, { subresource: "status" });
}

export async function podNames(cluster, namespace) {
  return (await cluster.api.list(PODS, { namespace })).map(({ metadata }) => metadata.name);
}
