import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import * as fc from "fast-check";
import { beforeAll, describe, expect, test } from "vitest";
import { parseTemplate } from "../../../components/template-propagation/sources/template-documents.ts";
import { VMS } from "../../../components/template-propagation/kinds.ts";
import { blueprint, blueprintsOf } from "../../../components/template-propagation/sources/template-vm.ts";
import { crossCheck } from "../../../components/template-propagation/merge/rules/kubevirt-admission.ts";
import { substitute } from "../../../components/template-propagation/merge/parameters/substitute.ts";
import { validate } from "../../../components/template-propagation/merge/rules/validations.ts";
import { Project } from "../../../sandbox/project.ts";
import { startVirtualization } from "../../support/fleet.ts";
import { adopted, ALL_HOLDS, comparable, domainOf, edit, propagate, specOf } from "../../support/merging.ts";
import { hasShared, SHARED, sharedDocuments, sharedFiles } from "../../support/shared.ts";
import { useSite } from "../../support/site.ts";

const site = useSite();
let cluster;
beforeAll(async () => ({ cluster } = await startVirtualization(site)) && undefined);

const real = (file) => sharedDocuments(`kubevirt/templates/${file}`)[0];
const exported = (name) => sharedDocuments(`kubevirt/vms/${name}.yaml`)[0];

/** A value for each parameter that has no default. */
const givenFor = (template) =>
  Object.fromEntries(
    template.parameters
      .filter(({ value }) => !value)
      .map(({ name }) => [name, name === "NAME" ? "vm" : name.toLowerCase().replaceAll("_", "-")]),
  );

async function ocProcess(template, given) {
  const file = join(site.dir, "template.json");
  writeFileSync(file, JSON.stringify({ ...template, apiVersion: "template.openshift.io/v1" }));
  const flags = Object.entries(given).map(([name, value]) => `--param=${name}=${value}`);
  const { stdout } = await execa("oc", ["process", "--local", "-o", "json", "-f", file, ...flags], {
    env: cluster.env,
  });
  return JSON.parse(stdout).items.filter(({ kind }) => kind === "VirtualMachine");
}

async function expectAgreement(template, given) {
  const ours = blueprintsOf(parseTemplate(template, "test")).map(({ vm, parameters }) => {
    const values = Object.entries(parameters).map(([name, { value }]) => [name, given[name] ?? value]);
    return blueprint(substitute(vm, new Map(values)), {});
  });
  expect(ours).toEqual((await ocProcess(template, given)).map((vm) => blueprint(vm, {})));
}

describe("processing agrees with oc process", () => {
  test.skipIf(!hasShared)("on every real Template", async () => {
    const files = sharedFiles("kubevirt/templates");
    expect(files).toHaveLength(20);
    for (const template of files.map(real)) await expectAgreement(template, givenFor(template));
  });

  test("on generated Templates", async () => {
    const text = fc
      .array(
        fc.constantFrom("${A}", "${B}", "${{A}}", "${{B}}", "${NONE}", "${{NONE}}", "$", "{", "x", "$&"),
        { minLength: 1, maxLength: 3 },
      )
      .map((parts) => parts.join(""));
    const value = fc.constantFrom(
      "4",
      "007",
      "4Gi",
      "true",
      "1.50",
      '"quoted"',
      '{"a":[1]}',
      "[1,2]",
      "${B}",
      "${A}",
      "a b",
      "$&",
      "é",
    );
    const vm = fc
      .record({
        key: fc.constantFrom("k", "k-${A}", "${B}.k", "k${NONE}"),
        a: text,
        list: fc.array(text, { minLength: 1, maxLength: 4 }),
      })
      .map(({ key, a, list }) => ({
        apiVersion: "kubevirt.io/v1",
        kind: "VirtualMachine",
        metadata: { name: "vm", namespace: "fixed", labels: { own: "own", shared: "overwritten" } },
        spec: { fields: { [key]: a }, list },
      }));
    const other = { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "${A}" } };
    const property = fc.asyncProperty(
      fc.array(vm, { minLength: 1, maxLength: 6 }),
      value,
      value,
      text,
      (vms, a, b, label) => {
        const parameters = [
          { name: "A", value: "shadowed" },
          { name: "B", value: b },
          { name: "A", value: a },
        ];
        return expectAgreement(
          {
            kind: "Template",
            metadata: { name: "t" },
            labels: { shared: label },
            objects: [other, ...vms],
            parameters,
          },
          {},
        );
      },
    );
    await fc.assert(property, { seed: 7, numRuns: 40, endOnFailure: true });
  });
});

describe.skipIf(!hasShared)("real releases", () => {
  const families = Map.groupBy(sharedFiles("kubevirt/templates"), (file) => file.split(".v")[0]);
  const pairs = [...families.values()].flatMap((files) =>
    files.flatMap((a) => files.filter((b) => b !== a).map((b) => [a, b])),
  );
  const memoryOf = (vm) => domainOf(vm).memory?.guest ?? domainOf(vm).resources.requests.memory;

  // The API has served only v1 for years, so a VM from an older Template has been converted.
  async function make(template, namespace, name) {
    const [processed] = await ocProcess(template, { ...givenFor(template), NAME: name });
    const { vm } = blueprint(processed, {});
    return {
      apiVersion: "kubevirt.io/v1",
      kind: "VirtualMachine",
      metadata: { ...vm.metadata, namespace },
      spec: { ...vm.spec, running: false },
    };
  }

  test.each(pairs)("%s to %s gives VMs that the real CRD accepts", async (from, to) => {
    const [a, b] = [real(from), real(to)];
    const namespace = `pair-${pairs.findIndex((pair) => pair[0] === from && pair[1] === to)}`;
    const [untouched, fresh] = [await make(a, namespace, "vm"), await make(b, namespace, "vm")];
    const edited = edit(untouched, ({ domain, devices }) => {
      if (domain.memory) domain.memory.guest = "12Gi";
      else domain.resources.requests.memory = "12Gi";
      domain.cpu.sockets = 4;
      devices.disks[0].bootOrder = 1;
    });

    for (const original of [untouched, edited]) {
      for (const allow of [[], ALL_HOLDS]) {
        await cluster.api.delete(VMS, original.metadata);
        await cluster.apply(original);
        const live = await cluster.api.get(VMS, original.metadata);
        const plan = propagate(adopted(live, a), b, { allow });
        expect([plan.leftAlone, plan.blockedBy]).toEqual([undefined, []]);
        const written = await cluster.api.patch(VMS, live.metadata, plan.patch ?? {}, { strict: true });
        written.metadata.annotations = plan.vm.metadata.annotations;

        expect([...crossCheck(written), ...validate(written, undefined).broken]).toEqual([]);
        expect(written.spec.dataVolumeTemplates).toEqual(live.spec.dataVolumeTemplates);
        expect(written.spec.running).toBe(false);
        expect(domainOf(written).firmware.uuid).toBe(domainOf(live).firmware.uuid);
        expect(specOf(written).volumes.map(({ name, ...source }) => source)).toEqual(
          specOf(live).volumes.map(({ name, ...source }) => source),
        );
        if (original === edited)
          expect([memoryOf(written), domainOf(written).cpu.sockets]).toEqual(["12Gi", 4]);
        if (allow.length === 0)
          expect(domainOf(written).firmware.bootloader).toEqual(domainOf(live).firmware.bootloader);
        expect(propagate(written, b, { allow }).patch).toBeUndefined();
      }
    }

    // Apart from what is never changed: the disks' DataVolumes, and an architecture once it is set.
    const inert = (vm) =>
      comparable(edit(vm, ({ vm, spec }) => [delete vm.spec.dataVolumeTemplates, delete spec.architecture]));
    expect(inert(propagate(adopted(untouched, a), b, { allow: ALL_HOLDS }).vm)).toEqual(inert(fresh));
  });

  test("a release with no spec change restarts nothing", () => {
    const b = real("rhel9-server-small.v0.26.0.yaml");
    const next = edit(b, ({ vm }) => (vm.metadata.labels["vm.kubevirt.io/template.version"] = "v0.27.0"));
    return make(b, "any", "vm").then((vm) => {
      const plan = propagate({ ...adopted(vm, b), status: { created: true } }, next);
      expect(plan).toMatchObject({ action: "update", needsRestart: false, disturbs: false });
    });
  });
});

describe.skipIf(!hasShared)("exported VMs, through the engine", () => {
  const ORANGE = "centos-stream9-orange-butterfly-22";
  const LAVENDER = "centos-stream9-lavender-manatee-97";
  const names = [ORANGE, LAVENDER, "ag-prov-test-1", "centos-stream9-aqua-gull-95", "ls-vm-from-template"];
  const get = (name) => cluster.api.get(VMS, exported(name).metadata);

  test("each is adopted, updated, reported or ignored as it should be, and the password shows nowhere", async () => {
    const small = real("centos-stream9-server-small.v0.32.2.cluster.yaml");
    await cluster.apply(
      small,
      real("centos-stream9-server-tiny.v0.31.1.cluster.yaml"),
      ...names.map(exported),
    );
    const before = Object.fromEntries(await Promise.all(names.map(async (name) => [name, await get(name)])));
    const project = new Project(site, cluster.env);
    const vms = { namespaces: ["default", "openshift"] };
    await project.configure({ templatePropagation: { vms } });
    const first = await project.up();
    expect(first.output).toMatch(/default\/centos-stream9-lavender-manatee-97\s+base unknown.*v0\.29\.3/);
    expect(first.output).toMatch(/default\/ls-vm-from-template\s+base unknown.*v0\.34\.1/);
    expect(first.output).toContain("openshift/centos-stream9-server-tiny: 1 VM, 1 to adopt");
    for (const name of names) expect((await get(name)).spec).toEqual(before[name].spec);

    await cluster.apply(
      edit(small, ({ domain }) => [(domain.memory.guest = "4Gi"), (domain.cpu.sockets = 2)]),
    );
    const history = ["v0.29.3.cluster", "v0.34.1"].map((version) =>
      join(SHARED, `kubevirt/templates/centos-stream9-server-small.${version}.yaml`),
    );
    await project.configure({ templatePropagation: { vms, history } });
    const second = await project.must("pulumi", "up", "--yes", "--diff");
    expect(second.output).toMatch(
      /= domain\.cpu\.sockets\s+4 kept\s+the owner changed it; the template says 2/,
    );

    const grown = (name, change = () => {}) =>
      edit(before[name], (parts) => [(parts.domain.memory.guest = "4Gi"), change(parts)]).spec;
    expect((await get(ORANGE)).spec).toEqual(grown(ORANGE));
    expect((await get("ls-vm-from-template")).spec).toEqual(
      grown("ls-vm-from-template", ({ domain }) => (domain.cpu.sockets = 2)),
    );
    const lavender = await get(LAVENDER);
    expect([lavender.spec.running, lavender.spec.runStrategy, domainOf(lavender).memory.guest]).toEqual([
      true,
      undefined,
      "4Gi",
    ]);
    expect((await get("ag-prov-test-1")).spec).toEqual(before["ag-prov-test-1"].spec);
    expect((await get("centos-stream9-aqua-gull-95")).metadata.annotations["shiftyard/base"]).toBeUndefined();

    const last = await project.preview("--expect-no-changes");
    const state = await project.must("pulumi", "stack", "export", "--show-secrets");
    expect([first, second, last, state].map(({ output }) => output).join()).not.toContain("aaaa-bbbb-cccc");
  });
});
