// Three clusters, each with one Template and two running VMs. Guests with EFI do not boot on any of them.
import { expect, it } from "vitest";
import { KubeVirt } from "../../../sandbox/kubevirt/simulator.ts";
import { Project } from "../../../sandbox/project.ts";
import { startCluster, templateWithVms } from "../../support/automation.ts";
import { useSite } from "../../support/site.ts";
import { addRng } from "../../support/template-propagation/fleet.ts";
import { hasEfi, toEfi } from "../../support/template-propagation/guests.ts";
import { domainOf, edit } from "../../support/template-propagation/merging.ts";

const site = useSite();
const VMS = ["team-a/web-1", "team-a/web-2"];

async function environment() {
  const cluster = await startCluster(site);
  const kubevirt = await KubeVirt.start(site, cluster);
  kubevirt.isAlive = ({ spec }) => !hasEfi(spec.domain);
  for (const vm of VMS) kubevirt.agents.add(vm);
  const web = await templateWithVms(cluster, "openshift/web", ...VMS);
  await Promise.all(VMS.map(web.start));
  const vms = () => Promise.all(VMS.map(web.vm));
  return { cluster, kubevirt, web, vms };
}

it(
  "keeps a change that kills dev's canary from stage and prod, and takes a good one to them in order",
  async () => {
    const [dev, stage, prod] = await Promise.all([environment(), environment(), environment()]);
    const project = new Project(site);
    const { template, config } = dev.web;
    const templatePropagation = {
      ...config.templatePropagation,
      // This saves a first run on each stack, which would record the VMs' bases.
      history: [project.write("history.json", JSON.stringify(template))],
      allow: ["firmware"],
      rollout: { restart: "ifRequired", timeoutSeconds: 20, soakSeconds: 1 },
    };
    const configure = (name, { cluster: { kubeconfig } }, promotion) =>
      project.configure(
        { cluster: { kubeconfig }, templatePropagation, ...(promotion && { promotion }) },
        name,
      );
    await configure("dev", dev);
    await configure("stage", stage, { after: ["dev"] });
    await configure("prod", prod, { after: ["stage"], soakMinutes: 60 });

    const release = (change) =>
      Promise.all([dev, stage, prod].map(({ cluster }) => cluster.apply(edit(template, change))));
    const command = () =>
      project.run("shiftyard", "apply", "-s", "prod", "-s", "stage", "-s", "dev", "--parallel", "3");
    async function fromCode() {
      const script = `
        import { apply, exitCode } from "./node_modules/shiftyard/automation/index.ts";
        const report = await apply({ stacks: "all", parallel: 3 });
        console.log(JSON.stringify({ ...report, code: exitCode(report) }));`;
      return JSON.parse((await project.must("node", "--input-type=module", "-e", script)).stdout);
    }
    const generations = async ({ vms }) => (await vms()).map(({ metadata }) => metadata.generation);
    const untouched = [await generations(stage), await generations(prod)];

    await release(toEfi);
    const killed = await command();
    expect(killed.stdout).toMatch(
      /stage +skipped: dev rolled back VM team-a\/web-1\n +prod +skipped: stage was skipped$/,
    );
    expect(killed.code).toBe(1);

    // Dev does not try that change again, which must not count as having survived it.
    const again = await fromCode();
    expect(again.stacks.slice(1)).toMatchObject([
      { stack: "stage", result: "blocked", promotion: { skipped: [{ stack: "dev", kind: "rolledBack" }] } },
      { stack: "prod", result: "blocked" },
    ]);
    expect(again.code).toBe(1);
    expect([await generations(stage), await generations(prod)]).toEqual(untouched);
    expect([stage.kubevirt.restarts, prod.kubevirt.restarts]).toEqual([[], []]);

    await release(addRng);
    expect(await fromCode()).toMatchObject({
      code: 2,
      stacks: [
        { stack: "dev", result: "applied" },
        { stack: "stage", result: "applied" },
        { stack: "prod", result: "waiting", promotion: { skipped: [{ stack: "stage", kind: "soaking" }] } },
      ],
    });
    expect(await generations(prod)).toEqual(untouched[1]);

    // A shorter soak stands for the passing of an hour.
    await configure("prod", prod, { after: ["stage"], soakMinutes: 0.01 });
    const promoted = await command();
    expect(promoted.output).toMatch(
      /\[dev] done[^]*\[stage] previewing[^]*\[stage] done[^]*\[prod] previewing/,
    );
    expect(promoted.code).toBe(0);
    const writes = [];
    for (const { vms } of [dev, stage, prod]) {
      const all = await vms();
      expect(all.map((vm) => [domainOf(vm).devices.rng, hasEfi(domainOf(vm))])).toEqual(
        VMS.map(() => [{}, false]),
      );
      const times = all.flatMap(
        ({ metadata }) => JSON.parse(metadata.annotations["shiftyard/changes"]).changes,
      );
      writes.push(...times.map(({ time }) => time).sort());
    }
    expect(writes).toEqual(writes.toSorted());
  },
  20 * 60_000,
);
