// Templates that tenants write themselves: their links, and that one tenant's objects harm no other's.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { TEMPLATES, VMS } from "../../../components/template-propagation/vm/kinds.ts";
import { sampleTemplate, vmFrom } from "../../../sandbox/kubevirt/samples.ts";
import {
  addRng,
  hasRng,
  memory,
  moreMemory,
  Scenario,
  startVirtualization,
} from "../../support/template-propagation/fleet.ts";
import { domainOf, edit } from "../../support/template-propagation/merging.ts";
import { refusal } from "../../support/template-propagation/propagation-stack.ts";
import { hasShared, sharedDocuments } from "../../support/shared.ts";
import { useSite } from "../../support/site.ts";

const site = useSite();
let cluster;
beforeAll(async () => {
  ({ cluster } = await startVirtualization(site));
});

const coresAsText = ({ domain, template }) => {
  domain.cpu.cores = "${N}";
  template.parameters.push({ name: "N", value: "2" });
};

describe("links", () => {
  test.skipIf(!hasShared)(
    "a copy's wrong label and a rule that loses are pointed out, and override wins",
    async () => {
      const [stock, copy, unlabelled] = ["stock", "copy", "unlabelled"].map((file) => {
        const [template] = sharedDocuments(`cases/copied-link-label/${file}.yaml`);
        return { ...template, metadata: { ...template.metadata, namespace: "copies" } };
      });
      const link = { selector: "role=web", template: "copies/web" };
      const scenario = await Scenario.create(cluster, "copies", { links: [link] });
      const web = edit(vmFrom(copy, "copies/web"), ({ vm }) => (vm.metadata.labels.role = "web"));
      await cluster.apply(stock, copy, unlabelled, web, vmFrom(stock, "copies/plain"));
      const { output } = await scenario.up();
      expect(output).toContain("which those VMs then follow: copies/web (as linux-small).");
      expect(output).toContain("are not followed: copies/batch.");
      expect(output).toContain(
        '"role=web" is ignored for 1 VM (copies/web), whose own label names linux-small.',
      );

      scenario.configure({ links: [{ ...link, override: true }] });
      await cluster.apply(edit(stock, addRng), edit(copy, moreMemory));
      expect((await scenario.up()).output).not.toMatch(/is ignored|as linux-small/);
      expect(await scenario.each((domain) => [memory(domain), hasRng(domain)])).toEqual({
        plain: ["2Gi", true],
        web: ["4Gi", false],
      });
      expect((await scenario.preview()).changed).toEqual([]);
    },
  );

  test("VMs move from a deprecated Template to its successor in another namespace, with or without a base", async () => {
    const scenario = await Scenario.create(cluster, "old");
    await scenario.changeTemplate(({ template, vm }) => {
      template.metadata.annotations = { "template.kubevirt.io/deprecated": "true" };
      vm.metadata.labels["vm.kubevirt.io/template.namespace"] = "old";
    });
    await scenario.add(["adopted"]);
    expect((await scenario.up()).output).toContain("deprecated, and still have VMs: old/app.");
    await scenario.add(["fresh"]);
    await cluster.apply(edit(sampleTemplate("next", "new"), moreMemory));

    const namespaces = ["old", "new"];
    const links = [{ selector: "vm.kubevirt.io/template=app", template: "new/next", override: true }];
    scenario.configure({ namespaces, links });
    expect((await scenario.preview()).output).toContain(
      "add to reach: { template: new/next, namespaces: [old] }",
    );
    scenario.configure({ namespaces, links, reach: [{ template: "new/next", namespaces: ["old"] }] });
    await scenario.up();
    expect(await scenario.each(memory)).toEqual({ adopted: "4Gi", fresh: "4Gi" });
    expect(await scenario.up()).toMatchObject({ templates: { "new/next": { vms: 2, current: 2 } } });
  });

  test("reach brings in another namespace for one Template, and narrows nothing", async () => {
    const scenario = await Scenario.create(cluster, "lender", {
      reach: [{ template: "lender/app", namespaces: ["borrower"] }],
    });
    const inLender = ({ vm }) => (vm.metadata.labels["vm.kubevirt.io/template.namespace"] = "lender");
    const other = edit(sampleTemplate("private", "lender"), inLender);
    await cluster.apply(other, vmFrom(other, "borrower/nosy"), vmFrom(scenario.template, "borrower/guest"));
    await scenario.add(["own"]);
    const { status, report } = await scenario.up();
    expect([status.vms, report.leftAlone.flatMap(({ vms }) => vms)]).toEqual([2, ["borrower/nosy"]]);
  });
});

test("a VM from before a Template was deleted and made again still gets the change", async () => {
  const scenario = await Scenario.create(cluster, "absent");
  await scenario.up();
  await scenario.add(["web"]);
  await cluster.api.delete(TEMPLATES, scenario.template.metadata);
  await scenario.up();
  await scenario.changeTemplate(moreMemory);
  await scenario.up();
  expect(await scenario.each(memory)).toEqual({ web: "4Gi" });
});

test("a Template with an error gives a warning, changes nothing, and the others go on", async () => {
  const scenario = await Scenario.create(cluster, "sound", { namespaces: ["sound", "flawed"] });
  const [typo, garbled, bare] = ["typo", "garbled", "bare"].map((name) => sampleTemplate(name, "flawed"));
  bare.objects[0].spec = { runStrategy: "Halted", template: { spec: { domain: { devices: {} } } } };
  await cluster.apply(
    ...[typo, garbled, bare].flatMap((each) => [each, vmFrom(each, `flawed/${each.metadata.name}`)]),
  );
  await scenario.add(["web"]);
  await scenario.up();
  await cluster.apply(edit(edit(typo, coresAsText), moreMemory), {
    ...garbled,
    parameters: [{ name: "a b" }],
  });
  await scenario.changeTemplate(moreMemory);

  const { output, report } = await scenario.preview();
  expect(output).toMatch(/flawed\/typo: domain\.cpu\.cores .* Its VMs are left as they are/);
  expect(report.errors).toHaveLength(2);
  expect(report.templates.map(({ template }) => template)).toEqual(["flawed/bare", "sound/app"]);
  const done = (await scenario.up()).output;
  expect(done).toMatch(/flawed\/typo\s+their Template flawed\/typo has errors/);
  expect(done).toContain("Template flawed/garbled: parameters[0].name");
  expect(await scenario.each(memory)).toEqual({ web: "4Gi" });
  expect(memory(domainOf(await cluster.api.get(VMS, { namespace: "flawed", name: "typo" })))).toBe("2Gi");
});

test("a slip of indentation in a Template takes nothing from its VMs", async () => {
  const scenario = await Scenario.create(cluster, "slipped");
  await scenario.changeTemplate(({ spec }) => (spec.nodeSelector = { rack: "a" }));
  await scenario.add(["web"]);
  await scenario.up();
  const before = await scenario.vm("web");

  await scenario.changeTemplate(({ vm, spec }) => (vm.spec.template = { metadata: { spec } }));
  expect((await scenario.up()).report.errors).toEqual([
    "Template slipped/app: spec.template.metadata.spec belongs directly under spec.template. Check its indentation.",
  ]);
  const after = await scenario.vm("web");
  expect([after.spec, after.metadata.annotations]).toEqual([before.spec, before.metadata.annotations]);
});

test("an error in a Template in files fails the run before any write", async () => {
  const file = join(site.folder("files"), "own.json");
  writeFileSync(file, JSON.stringify(edit(sampleTemplate("own", "first"), coresAsText)));
  const scenario = await Scenario.create(cluster, "first", { files: [file] });
  await scenario.add(["web"]);
  expect(await refusal(scenario.up())).toContain("Template first/own: domain.cpu.cores");
  expect((await scenario.vm("web")).metadata.annotations?.["shiftyard/base"]).toBeUndefined();
});

test("a VM with no room for its base is held in preview, and the others are written", async () => {
  const scenario = await Scenario.create(cluster, "full");
  await scenario.add(["a-sample", "heavy", "z-last"]);
  await scenario.add(
    ["noted"],
    ({ vm }) => (vm.metadata.annotations = { note: "x".repeat(256 * 1024 - 300) }),
  );
  const heavy = await scenario.vm("heavy");
  const room = 1536 * 1024 - JSON.stringify(edit(heavy, ({ vm }) => delete vm.metadata.managedFields)).length;
  const pad = (bytes) =>
    scenario.patch("heavy", {
      spec: { template: { metadata: { annotations: { pad: "x".repeat(bytes) } } } },
    });
  // The server answers 500, which must not count as the cluster's failure.
  await expect(pad(room)).rejects.toMatchObject({ status: 413, retryable: false });
  await pad(room - 700);

  const { output } = await scenario.preview();
  expect(output).toMatch(/full\/noted\n.*held, because .* annotations would exceed 256 KiB/);
  expect(output).toMatch(/full\/heavy\n.*held, because .* etcd's limit of 1.5 MiB/);
  expect((await scenario.up()).status).toMatchObject({ vms: 4, held: 2, current: 2 });
  expect((await scenario.preview()).changed).toEqual([]);
});

test.skipIf(!hasShared)(
  "the refusal of a misspelt field gives the field, and not the VM with its password",
  async () => {
    const scenario = await Scenario.create(cluster, "misspelt");
    await scenario.changeTemplate(
      ({ spec }) => (spec.volumes[1].cloudInitNoCloud.userData = "password: Winter&Sun\n"),
    );
    await scenario.add(["web"]);
    await scenario.up();
    await scenario.changeTemplate(({ spec }) => (spec.evictionStrategie = "LiveMigrate"));
    const result = await scenario.up();
    expect(result.output).toMatch(
      /the server refuses it: .*unknown field "spec\.template\.spec\.evictionStrategie"/,
    );
    expect(JSON.stringify(result)).not.toMatch(/Winter|apiVersion/);
  },
);
