import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { stringify } from "yaml";
import { TEMPLATES } from "../../../components/template-propagation/vm/kinds.ts";
import { createCleanupProvider } from "../../../components/template-propagation/resources/cleanup-provider.ts";
import { sampleTemplate, vmFrom } from "../../../sandbox/kubevirt/samples.ts";
import {
  memory,
  moreMemory,
  Scenario,
  startVirtualization,
} from "../../support/template-propagation/fleet.ts";
import { domainOf, edit, vmIn } from "../../support/template-propagation/merging.ts";
import { PropagationStack, refusal } from "../../support/template-propagation/propagation-stack.ts";
import { useSite } from "../../support/site.ts";

const site = useSite();
let cluster;
beforeAll(async () => {
  ({ cluster } = await startVirtualization(site));
});

const served = (namespace, name = "app") => cluster.api.get(TEMPLATES, { namespace, name });
const memoryOf = (template) => memory(domainOf(vmIn(template)));
const ownerOf = (template) => template.metadata.annotations?.["shiftyard/applied-by"];

function fileOf(...templates) {
  const path = join(site.folder("files"), "templates.yaml");
  writeFileSync(path, templates.map((template) => stringify(template)).join("---\n"));
  return path;
}

/** A stack that has applied the Template `app` from a file. */
async function stackWithFile(namespace) {
  const stack = new PropagationStack(cluster, { files: [fileOf(sampleTemplate("app", namespace))] });
  await stack.up();
  return stack;
}

/** The first release kept no owner name, and no list of its Templates. */
function forgetOwner(stack) {
  const { inputs, outputs } = stack.state.get("memory");
  for (const { kept } of [inputs, outputs]) {
    delete kept.owner;
    delete kept.files;
  }
}

test("a Template that exists is taken over only with adopt, and its effect on VMs shows before it is applied", async () => {
  const scenario = await Scenario.create(cluster, "review");
  await scenario.add(["web"]);
  const exported = await served("review");
  const files = [fileOf(edit(exported, moreMemory))];
  scenario.stack.args = { files };
  expect(await refusal(scenario.preview())).toContain(
    "Template review/app exists already. Set templatePropagation.adopt",
  );

  scenario.stack.args = { files, adopt: true };
  expect((await scenario.preview()).output).toMatch(/~ domain\.memory\.guest +2Gi -> 4Gi/);
  expect(memoryOf(await served("review"))).toBe("2Gi");
  await scenario.up();
  expect([memoryOf(await served("review")), await scenario.each(memory)]).toEqual(["4Gi", { web: "4Gi" }]);

  expect((await scenario.stack.destroy()).output).toContain("it was there before this stack");
  const kept = await served("review");
  expect([kept.metadata.uid, ownerOf(kept)]).toEqual([exported.metadata.uid, undefined]);
});

test("destroy removes the Templates that the stack made, except those that VMs come from", async () => {
  const [used, unused] = ["used", "unused"].map((name) => ({ ...sampleTemplate(name), metadata: { name } }));
  const stack = new PropagationStack(cluster, { files: [fileOf(used, unused)], namespaces: ["made"] });
  await stack.up();
  await cluster.apply(vmFrom(used, "made/web"));

  expect((await stack.destroy()).output).toContain(
    "Template made/used stays on the cluster: VMs come from it",
  );
  const left = await cluster.api.list(TEMPLATES, { namespace: "made" });
  expect(left.map(({ metadata }) => metadata.name)).toEqual(["used"]);
});

test("a run names the Templates that it deletes, and deletes no others", async () => {
  const [stays, unused, used, theirs] = ["stays", "unused", "used", "theirs"].map((name) =>
    sampleTemplate(name, "dropped"),
  );
  await cluster.apply(theirs, vmFrom(used, "dropped/web"));
  const files = [fileOf(stays, unused, used, theirs, sampleTemplate("app", "elsewhere"))];
  const stack = new PropagationStack(cluster, { files, adopt: true });
  expect((await stack.up()).deletions).toEqual([]);

  stack.args = { files: [fileOf(stays)] };
  const { deletions, output } = await stack.preview();
  expect(deletions).toEqual(
    ["dropped/unused", "elsewhere/app"].map((name) => ({ action: "delete", kind: "Template", name })),
  );
  expect(output).toContain("Template dropped/unused has left templatePropagation.files, and is deleted");
  await stack.up();
  const left = await cluster.api.list(TEMPLATES, { namespace: "dropped" });
  expect(left.map(({ metadata }) => metadata.name)).toEqual(["stays", "theirs", "used"]);
  expect([await served("elsewhere"), (await stack.preview()).deletions]).toEqual([undefined, []]);
});

test.each(["before its successor is made", "by another process"])(
  "a replaced claim that is deleted %s leaves the Template to the new claim",
  async (when) => {
    const namespace = `replaced-${when.split(" ")[0]}`;
    const stack = await stackWithFile(namespace);
    const { uid } = (await served(namespace)).metadata;
    const old = stack.state.get(`claim-${namespace}/app`);
    const provider = createCleanupProvider();
    const { inputs } = await provider.check({}, old.inputs);
    if (when.startsWith("before")) await provider.delete(old.id, old.outputs);
    const { id, outs } = await provider.create(inputs);
    await createCleanupProvider().delete(old.id, old.outputs);
    expect((await served(namespace)).metadata.uid).toBe(uid);

    await createCleanupProvider().delete(id, outs);
    expect(await served(namespace)).toBeUndefined();
  },
);

test("another stack is refused a Template that a stack applies, even with adopt", async () => {
  const { args } = await stackWithFile("taken");
  const rival = Object.assign(new PropagationStack(cluster, { ...args, adopt: true }), { name: "rival" });
  expect(await refusal(rival.up())).toContain("is applied by shiftyard/test/templates");
  expect(await refusal(rival.up())).toContain("is applied by shiftyard/test/templates");
});

test("a stack of the same name neither changes nor deletes a Template until it is told to reclaim it", async () => {
  await stackWithFile("namesake");
  const files = [fileOf(edit(sampleTemplate("app", "namesake"), moreMemory))];
  const stray = new PropagationStack(cluster, { files, adopt: true });
  // The second run has the memory that the first one stored.
  for (let run = 0; run < 2; run++)
    expect(await refusal(stray.up())).toContain("set templatePropagation.reclaim to true");
  await stray.destroy();
  expect(memoryOf(await served("namesake"))).toBe("2Gi");

  stray.args = { files, reclaim: true };
  await stray.up();
  expect(memoryOf(await served("namesake"))).toBe("4Gi");
  stray.args = { files };
  expect((await stray.preview()).changed).toEqual([]);
});

test("a stack of the same name is also refused a Template that it adds to its files later", async () => {
  const { args } = await stackWithFile("later");
  const stray = new PropagationStack(cluster, { namespaces: ["later"] });
  await stray.up();
  stray.args = args;
  expect(await refusal(stray.up())).toContain("set templatePropagation.reclaim to true");
});

test("a renamed stack still changes, adds and deletes its Templates", async () => {
  const stack = await stackWithFile("renamed");
  stack.name = "prod";
  expect((await stack.preview()).changed).toEqual([]);

  stack.args.files = [
    fileOf(edit(sampleTemplate("app", "renamed"), moreMemory), sampleTemplate("new", "renamed")),
  ];
  await stack.up();
  expect(memoryOf(await served("renamed"))).toBe("4Gi");
  expect(ownerOf(await served("renamed", "new"))).toBe("shiftyard/test/templates");
  await stack.destroy();
  expect(await cluster.api.list(TEMPLATES, { namespace: "renamed" })).toEqual([]);
});

test("a stack from an earlier release keeps its name at the next up, and can then be renamed", async () => {
  const stack = await stackWithFile("upgraded");
  forgetOwner(stack);
  expect((await stack.up()).changed).toEqual(["memory"]);
  stack.name = "prod";
  expect((await stack.preview()).changed).toEqual([]);
});

test("a stack that was renamed before the upgrade is told the way back, and that way works", async () => {
  const stack = await stackWithFile("early");
  forgetOwner(stack);
  stack.name = "prod";
  expect(await refusal(stack.up())).toContain("rename the stack back, run `pulumi up`, and rename it again");

  stack.name = "test";
  await stack.up();
  stack.name = "prod";
  expect((await stack.up()).changed).toEqual([]);
});
