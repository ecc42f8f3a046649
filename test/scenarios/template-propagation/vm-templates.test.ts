// KubeVirt's own kind of Template, on its real CRD where that is at hand.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { planWhatIf } from "../../../components/template-propagation/report/inspect/index.ts";
import { TEMPLATES } from "../../../components/template-propagation/vm/kinds.ts";
import { FaultProxy } from "../../../sandbox/fault-proxy.ts";
import { asVmTemplate } from "../../../sandbox/kubevirt/samples.ts";
import {
  addRng,
  hasRng,
  memory,
  moreMemory,
  Scenario,
  startVirtualization,
} from "../../support/template-propagation/fleet.ts";
import { edit } from "../../support/template-propagation/merging.ts";
import { refusal } from "../../support/template-propagation/propagation-stack.ts";
import { hasShared, sharedDocuments } from "../../support/shared.ts";
import { useSite } from "../../support/site.ts";

const site = useSite();
const [NEW, BOTH] = [["VirtualMachineTemplate"], ["Template", "VirtualMachineTemplate"]];
const REAL = hasShared
  ? sharedDocuments("kubevirt/crds/template.kubevirt.io_virtualmachinetemplates.yaml")
  : [];
let cluster;
beforeAll(async () => {
  ({ cluster } = await startVirtualization(site, ["vmTemplates"], REAL));
});

const removeOld = ({ namespace }) => cluster.api.delete(TEMPLATES, { namespace, name: "app" });

function fileWith(name, object) {
  const path = join(site.dir, `${name}.json`);
  writeFileSync(path, JSON.stringify(object));
  return path;
}

describe("a Template that is converted", () => {
  test("keeps its VMs and their bases, and nothing is guessed while both kinds are followed", async () => {
    const scenario = await Scenario.create(cluster, "converted", { kinds: BOTH });
    await scenario.add(["a"]);
    await scenario.up();
    await cluster.apply(asVmTemplate(edit(scenario.template, moreMemory)));
    expect((await scenario.up()).output).toContain(
      "both a Template and a VirtualMachineTemplate are named converted/app",
    );
    expect(await scenario.each(memory)).toEqual({ a: "2Gi" });

    await cluster.apply(asVmTemplate(scenario.template));
    await removeOld(scenario);
    expect((await scenario.preview()).report.templates).toMatchObject([
      { pending: false, counts: { current: 1 } },
    ]);
    await cluster.apply(asVmTemplate(edit(scenario.template, moreMemory)));
    await scenario.up();
    expect(await scenario.each(memory)).toEqual({ a: "4Gi" });
    expect((await scenario.preview()).changed).toEqual([]);
  });

  test("is not reported as gone by a stack that follows only Templates", async () => {
    const scenario = await Scenario.create(cluster, "unfollowed");
    await scenario.add(["adopted"]);
    await scenario.up();
    await scenario.add(["fresh"]);
    await cluster.apply(asVmTemplate(scenario.template));
    await scenario.changeTemplate(addRng);
    expect((await scenario.up()).output).toContain(
      "may come from the VirtualMachineTemplate that is also named",
    );
    expect(await scenario.each(hasRng)).toEqual({ adopted: true, fresh: false });

    await removeOld(scenario);
    const { output } = await scenario.preview();
    expect(output).toContain("unfollowed/app is a VirtualMachineTemplate; to follow it, add");
    expect(output).not.toContain("is gone");
  });

  test("in `files` replaces the stack's old one, whichever API version the file has", async () => {
    const scenario = await Scenario.create(cluster, "filed");
    await removeOld(scenario);
    scenario.configure({ files: [fileWith("filed", scenario.template)] });
    await scenario.add(["a"]);
    await scenario.up();
    const files = [fileWith("filed", asVmTemplate(edit(scenario.template, moreMemory), "v1alpha1"))];
    scenario.configure({ files });
    expect(await refusal(scenario.up())).toContain(
      "Add VirtualMachineTemplate to templatePropagation.kinds.",
    );

    scenario.configure({ files, kinds: BOTH });
    await scenario.up();
    expect(await scenario.each(memory)).toEqual({ a: "4Gi" });
    expect(await cluster.api.list(TEMPLATES, { namespace: "filed" })).toEqual([]);
    expect((await scenario.preview()).changed).toEqual([]);
    expect((await scenario.stack.destroy()).output).toContain(
      "VirtualMachineTemplate filed/app stays on the cluster",
    );
  });
});

test("an outage of their API stops only a stack that follows VirtualMachineTemplates", async () => {
  const proxy = await FaultProxy.start(site, cluster);
  const failWith = (fault) =>
    (proxy.decide = ({ url }) => (url.pathname.includes("template.kubevirt.io") ? fault : undefined));
  const login = { kubeconfig: proxy.kubeconfig, requestTimeoutSeconds: 2 };
  const scenario = await Scenario.create(cluster, "outage", {}, login);
  await scenario.add(["a"]);
  await scenario.up();
  await scenario.changeTemplate(moreMemory);
  failWith(503);
  expect((await scenario.up()).output).toContain("VirtualMachineTemplates could not be listed");
  expect(await scenario.each(memory)).toEqual({ a: "4Gi" });

  // Unlike a 503, this is not tried again for 40 s.
  failWith(410);
  expect((await scenario.preview()).output).toContain("could not be listed (injected fault)");
  scenario.configure({ kinds: BOTH });
  expect(await refusal(scenario.preview())).toContain("Cannot list virtualmachinetemplates");
});

test("a VM's release is found in a VirtualMachineTemplate in `history`", async () => {
  const scenario = await Scenario.create(cluster, "history", { kinds: NEW });
  await scenario.add(["a"]);
  await removeOld(scenario);
  await cluster.apply(asVmTemplate(edit(scenario.template, moreMemory)));
  scenario.configure({ kinds: NEW, history: [fileWith("history", asVmTemplate(scenario.template))] });
  await scenario.up();
  expect(await scenario.each(memory)).toEqual({ a: "4Gi" });
});

test("--what-if plans a VirtualMachineTemplate in either version", async () => {
  const scenario = await Scenario.create(cluster, "suppose", { kinds: NEW });
  await removeOld(scenario);
  await cluster.apply(asVmTemplate(scenario.template));
  await scenario.add(["a"]);
  const stored = {
    name: "templates",
    owner: "shiftyard/test/templates",
    args: { ...scenario.stack.args, cluster: scenario.stack.login },
  };
  for (const version of ["v1alpha1", "v1beta1"]) {
    const { report } = await planWhatIf(stored, [
      fileWith("suppose", asVmTemplate(edit(scenario.template, moreMemory), version)),
    ]);
    expect(report.templates[0].text).toContain("2Gi -> 4Gi");
  }
});

test("an undeclared parameter is an error, as it is for KubeVirt", async () => {
  const scenario = await Scenario.create(cluster, "undeclared", { kinds: NEW });
  await scenario.add(["a"]);
  await cluster.apply(
    asVmTemplate(edit(scenario.template, ({ vm }) => (vm.metadata.labels.team = "${TEAM}"))),
  );
  expect((await scenario.up()).output).toContain("VirtualMachineTemplate undeclared/app: it uses ${TEAM}");
});
