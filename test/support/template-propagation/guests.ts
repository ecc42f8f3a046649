import { mkdtempSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, beforeEach, vi } from "vitest";
import { REPORT_DIR_VARIABLE } from "../../../components/platform/run-report.ts";
import { FaultProxy } from "../../../sandbox/fault-proxy.ts";
import { useIdleClock } from "../clock.ts";
import { useSite } from "../site.ts";
import { Scenario, startVirtualization } from "./fleet.ts";

export const toEfi = ({ domain }) => (domain.firmware = { bootloader: { efi: { secureBoot: false } } });
export const hasEfi = (domain) => domain.firmware?.bootloader?.efi !== undefined;
export const PATIENT = { timeoutSeconds: 60 };
export const runs = (count) => Array.from({ length: count }, (_, index) => `run-${index + 1}`);
const short = (key) => key.split("/")[1];
/** The batches that a run planned, and those that it made. */
export const planned = ({ report }) => report.order.batches.map(({ vms }) => vms.map(short));
export const made = ({ output }) =>
  [...output.matchAll(/: (?:canary|batch \d+ of \d+): (?!waiting for)(.*) \(/g)].map(([, names]) =>
    names.split(", ").map(short),
  );

/** A cluster behind a proxy, on which guests run an agent and do not boot with EFI. */
export function useGuests(optionalCrds = []) {
  const site = useSite();
  useIdleClock();
  const lab = {
    /** VMs that are adopted, and that may be restarted. Those in `blind` have no agent. */
    async adopted(namespace, names, { rollout = {}, blind = [], setUp = () => {}, ...settings } = {}) {
      const scenario = await Scenario.create(
        lab.cluster,
        namespace,
        {},
        { kubeconfig: lab.proxy.kubeconfig },
      );
      const set = (more = {}, others = {}) =>
        scenario.configure({
          allow: ["firmware"],
          ...settings,
          ...others,
          rollout: { restart: "ifRequired", timeoutSeconds: 3, ...rollout, ...more },
        });
      set();
      for (const name of names) if (!blind.includes(name)) lab.kubevirt.agents.add(`${namespace}/${name}`);
      await scenario.changeTemplate(setUp);
      await scenario.add(names);
      await scenario.up();
      return Object.assign(scenario, {
        set,
        original: scenario.template,
        restarts: () =>
          lab.kubevirt.restarts.flatMap((key) => (key.startsWith(`${namespace}/`) ? key.split("/")[1] : [])),
        reconcile: (name) => lab.kubevirt.reconcile({ namespace, name }),
        alive: () =>
          scenario.each((_, vm) => vm.status.conditions.some(({ type }) => type === "AgentConnected")),
        record: () => JSON.parse(scenario.stack.rollouts.record),
      });
    },
    /** By name, the steps that the last rollouts published for each VM. */
    steps() {
      const reports = readdirSync(lab.reports).map((name) =>
        JSON.parse(readFileSync(join(lab.reports, name), "utf8")),
      );
      return Object.fromEntries(
        reports.flatMap(({ vms }) => vms.map(({ vm, steps }) => [vm.split("/")[1], steps])),
      );
    },
  };
  beforeAll(async () => {
    Object.assign(lab, await startVirtualization(site, optionalCrds));
    lab.proxy = await FaultProxy.start(site, lab.cluster);
    lab.kubevirt.shutdownMs = 20;
  });
  beforeEach(() => {
    lab.kubevirt.isAlive = ({ spec }) => !hasEfi(spec.domain);
    lab.proxy.decide = () => undefined;
    lab.reports = mkdtempSync(join(site.dir, "reports-"));
    vi.stubEnv(REPORT_DIR_VARIABLE, lab.reports);
    return () => [vi.unstubAllEnvs(), vi.restoreAllMocks()];
  });
  return lab;
}
