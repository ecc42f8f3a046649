import { beforeAll, beforeEach } from "vitest";
import { INSTANCES } from "../../../components/template-propagation/vm/kinds.ts";
import { FaultProxy } from "../../../sandbox/fault-proxy.ts";
import { until } from "../../../sandbox/site.ts";
import { useIdleClock } from "../clock.ts";
import { useSite } from "../site.ts";
import { Scenario, startVirtualization } from "./fleet.ts";

export const RESTART = { rollout: { restart: "ifRequired" } };
export const planOf = ({ report }) => report.templates[0];
export const isPatch = ({ method, url }) => method === "PATCH" && !url.searchParams.has("dryRun");

/** A `cluster`, its `kubevirt` and a `proxy` before it. Each test finds them with no fault and nothing recorded. */
export function useRollouts(optionalCrds = []) {
  const site = useSite();
  useIdleClock();
  const lab = {
    site,
    /** A namespace whose VMs have their bases. `setUp` changes the Template before they are made. */
    async adopted(namespace, names, settings = {}, setUp = () => {}) {
      const { cluster, proxy } = lab;
      const scenario = await Scenario.create(cluster, namespace, settings, { kubeconfig: proxy.kubeconfig });
      await scenario.changeTemplate(setUp);
      await scenario.add(names);
      await scenario.up();
      proxy.requests.length = 0;
      return Object.assign(scenario, {
        nameOf: (name) => ({ namespace, name }),
        instance: (name) => cluster.api.get(INSTANCES, { namespace, name }),
        shows: (name, type, status = "True") =>
          until(`${name} to have ${type}`, async () =>
            (await scenario.vm(name)).status.conditions.some(
              (each) => each.type === type && each.status === status,
            ),
          ),
      });
    },
  };
  beforeAll(async () => {
    Object.assign(lab, await startVirtualization(site, optionalCrds));
    lab.proxy = await FaultProxy.start(site, lab.cluster);
  });
  beforeEach(async () => {
    const { kubevirt, proxy } = lab;
    await kubevirt.configure({ strategy: "LiveUpdate" });
    kubevirt.refuse = proxy.decide = () => undefined;
    kubevirt.restarts.length = proxy.requests.length = proxy.peakWrites = 0;
  });
  return lab;
}
