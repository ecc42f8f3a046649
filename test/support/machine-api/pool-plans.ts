// Plans the pool `web` with no cluster.
import { messagesAt } from "../../../components/platform/findings.ts";
import { resolveConfig } from "../../../components/worker-pools/config/resolve.ts";
import { poolManifest } from "../../../components/worker-pools/plan/manifest.ts";
import { makePlan } from "../../../components/worker-pools/plan/plan.ts";
import { checkPlan } from "../../../components/worker-pools/plan/preflight.ts";
import { standingOf } from "../../../components/worker-pools/update/standing.ts";
import { parsedSet, worker } from "./rhel-objects.ts";

export const OWNER = "shiftyard/test/pools";
export const ARM = { instanceType: "m7g.large" };
export const STREAM = "machineconfiguration.openshift.io/osstream";
export const releaseImages = {
  aarch64: { images: { aws: { regions: { "us-east-1": { image: "ami-arm" } } } } },
};

export function run(sets, pool, { sources, ...cluster } = {}) {
  const spec = resolveConfig({ pools: { web: pool }, sources });
  const healthy = {
    machines: [],
    autoscalers: [],
    hasClusterAutoscaler: true,
    releaseArchitecture: "Multi",
    releaseImages,
  };
  const current = { owner: OWNER, sets: sets.map(parsedSet), ...healthy, ...cluster };
  const plan = makePlan(spec, current);
  const findings = checkPlan(spec, current, plan);
  return {
    ...plan,
    standing: (outdatedMachines) => standingOf(spec, current, plan, { web: { outdatedMachines } }),
    made: plan.clones.map((set) => poolManifest(set, OWNER)),
    errors: messagesAt("error", findings),
    warnings: messagesAt("warning", findings),
    notes: messagesAt("note", findings),
  };
}

export const copy = (name, edit = () => undefined) =>
  worker("a", 1, (set, aws) => {
    set.metadata.name = name;
    edit(set, aws);
  });
