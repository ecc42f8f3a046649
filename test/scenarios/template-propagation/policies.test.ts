// Policies, and what a VM's owner sees of a change.
import { describe, expect, test } from "vitest";
import { readChangeRecord } from "../../../components/template-propagation/rollout/change-record.ts";
import { addRng, hasRng, memory, moreMemory } from "../../support/template-propagation/fleet.ts";
import { refusal } from "../../support/template-propagation/propagation-stack.ts";
import { isPatch, useRollouts } from "../../support/template-propagation/rollouts.ts";

const lab = useRollouts();

const label = (scenario, name, labels) => scenario.patch(name, { metadata: { labels } });
const eventsIn = (namespace) => lab.cluster.api.list({ apiVersion: "v1", plural: "events" }, { namespace });

describe("policies", () => {
  test("firmware goes to the pilot ring, which alone is restarted, and stays held for the rest", async () => {
    const policies = [{ selector: "ring=0", allow: ["firmware"], restart: "ifRequired" }];
    const scenario = await lab.adopted("ring", ["run-pilot", "run-rest"], { policies });
    await label(scenario, "run-pilot", { ring: "0" });
    await scenario.changeTemplate(({ domain, devices }) => {
      domain.firmware = { bootloader: { efi: { secureBoot: false } } };
      devices.rng = {};
    });
    const { status } = await scenario.up();
    const hasEfi = (domain) => domain.firmware?.bootloader?.efi !== undefined;
    expect(await scenario.each(hasEfi)).toEqual({ "run-pilot": true, "run-rest": false });
    expect([lab.kubevirt.restarts, status]).toMatchObject([
      ["ring/run-pilot"],
      { held: 1, awaitingRestart: 1 },
    ]);
    expect((await scenario.preview()).changed).toEqual([]);
  });

  test("VMs whose only change is ignored are current, and their plan is not printed", async () => {
    const policies = [{ templates: ["ignored/app"], ignore: ["domain.devices.tpm"] }];
    const scenario = await lab.adopted("ignored", ["one"], { policies });
    await scenario.changeTemplate(({ devices }) => (devices.tpm = {}));
    const { status, output } = await scenario.up();
    expect([status, output]).toMatchObject([{ held: 0, current: 1 }, ""]);
  });

  test("onConflict goes by each VM's last policy, in the plan and in the rollout", async () => {
    const scenario = await lab.adopted("conflicts", ["forced", "kept", "strict"]);
    for (const name of ["forced", "kept", "strict"]) {
      await label(scenario, name, { role: name });
      await scenario.patch(name, { spec: { template: { spec: { domain: { memory: { guest: "3Gi" } } } } } });
    }
    await scenario.changeTemplate(moreMemory);
    const force = { selector: "role=forced", onConflict: "useTemplate" };
    scenario.configure({ policies: [{ selector: "role!=kept", onConflict: "fail" }, force] });
    expect(await refusal(scenario.up())).toMatch(
      /policies\[0\]\.onConflict is fail.* 1 VM \(conflicts\/strict\)/,
    );

    await scenario.changeTemplate(addRng);
    scenario.configure({ onConflict: "fail", policies: [{ onConflict: "keepVm" }, force] });
    await scenario.up();
    expect(await scenario.each((domain) => [memory(domain), hasRng(domain)])).toEqual({
      forced: ["4Gi", true],
      kept: ["3Gi", true],
      strict: ["3Gi", true],
    });
  });

  test("preview points out a policy, a Template and an ignored path that match nothing", async () => {
    const policies = [
      { namespaces: ["typos"], selector: "rign=0", allow: ["tpm"] },
      { templates: ["typos/app", "typos/ap"], ignore: ["domain.memory", "domain.memroy"] },
    ];
    const { report } = await (await lab.adopted("typos", ["one"], { policies })).preview();
    expect(report.notes).toEqual([
      "templatePropagation.policies[0] matches no VM that is followed. Check its namespaces and selector, or remove it.",
      "templatePropagation.policies[1].templates: there is no Template typos/ap.",
      "templatePropagation.policies[1].ignore: no Template that it matches has domain.memroy. Write it as the plan prints it.",
    ]);
  });

  test("a VM with shiftyard/no-restart takes changes, and is restarted only once that is gone", async () => {
    const names = ["run-annotated", "run-labelled"];
    const scenario = await lab.adopted("no-restart", names, { policies: [{ restart: "ifRequired" }] });
    await label(scenario, "run-labelled", { "shiftyard/no-restart": "true" });
    await scenario.patch("run-annotated", { metadata: { annotations: { "shiftyard/no-restart": "yes" } } });
    await scenario.changeTemplate(addRng);
    expect((await scenario.up()).output).toContain("not restarted: the VM has shiftyard/no-restart");
    expect([lab.kubevirt.restarts, Object.values(await scenario.each(hasRng))]).toEqual([[], [true, true]]);
    expect((await scenario.preview()).changed).toEqual([]);

    await label(scenario, "run-labelled", { "shiftyard/no-restart": "false" });
    await scenario.up();
    expect(lab.kubevirt.restarts).toEqual(["no-restart/run-labelled"]);
  });
});

describe("the record", () => {
  test("a change, its masked record and its base are one request, and an Event follows", async () => {
    const scenario = await lab.adopted("record", ["one"]);
    await scenario.changeTemplate(({ domain, spec }) => {
      domain.memory.guest = "4Gi";
      spec.volumes.find((volume) => volume.cloudInitNoCloud).cloudInitNoCloud.userData += "\ntoken: hunter22";
    });
    lab.proxy.requests.length = 0;
    await scenario.up();
    expect(lab.proxy.requests.filter(isPatch)).toHaveLength(1);
    const { metadata } = await scenario.vm("one");
    const made = { time: expect.any(String), stack: "shiftyard/test/templates" };
    expect(readChangeRecord(metadata)).toEqual([
      { ...made, path: "domain.memory.guest", from: "2Gi", to: "4Gi" },
      { ...made, path: expect.stringContaining("volumes["), from: "(hidden)", to: "(hidden)" },
    ]);
    expect(await eventsIn("record")).toMatchObject([
      {
        reason: "TemplatePropagated",
        involvedObject: { uid: metadata.uid },
        message: expect.stringContaining("memory"),
      },
    ]);
  });

  test("a login that may not make Events is refused once, and the run says nothing of it", async () => {
    const scenario = await lab.adopted("no-events", ["one", "two"], { rollout: { concurrency: 1 } });
    const rules = [{ apiGroups: ["kubevirt.io", "template.openshift.io"], resources: ["*"], verbs: ["*"] }];
    await lab.cluster.user("no-events", { "*": rules });
    const token = await lab.cluster.tokenOf("default", "no-events");
    scenario.stack.login.kubeconfig = await lab.cluster.writeKubeconfig("no-events", token, lab.proxy.server);
    await scenario.changeTemplate(moreMemory);
    lab.proxy.requests.length = 0;
    const { output, status } = await scenario.up();
    expect([status.updated, await eventsIn("no-events")]).toEqual([2, []]);
    expect(lab.proxy.requests.filter(({ url }) => url.pathname.endsWith("/events"))).toHaveLength(1);
    expect(output).not.toContain("Event");
  });

  test("a VM with no room for the record takes its change without one", async () => {
    const scenario = await lab.adopted("full", ["one"]);
    const used = Object.entries((await scenario.vm("one")).metadata.annotations)
      .flat()
      .join("").length;
    await scenario.patch("one", { metadata: { annotations: { a: "x".repeat(256 * 1024 - used - 140) } } });
    await scenario.changeTemplate(moreMemory);
    await scenario.up();
    expect(await scenario.each((domain, vm) => [memory(domain), readChangeRecord(vm.metadata)])).toEqual({
      one: ["4Gi", []],
    });
  });
});
