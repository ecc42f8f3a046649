// Each piece of advice that `explain` has for a VM that is not followed is carried out, as it is printed.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { parse } from "yaml";
import { explainVm } from "../../../components/template-propagation/report/inspect/index.ts";
import { REASONS } from "../../../components/template-propagation/vm/reasons/reasons.ts";
import { installOptionalCrds } from "../../../sandbox/kubevirt/crds.ts";
import { sampleTemplate, vmFrom } from "../../../sandbox/kubevirt/samples.ts";
import { Project } from "../../../sandbox/project.ts";
import { startCluster } from "../../support/automation.ts";
import { useSite } from "../../support/site.ts";
import { edit } from "../../support/template-propagation/merging.ts";
import { PropagationStack, storedStack } from "../../support/template-propagation/propagation-stack.ts";

const site = useSite();
/** YAML would read this name as a number, unless the advice quotes it. */
const NAMESPACE = "2024";
const TEMPLATE = sampleTemplate("app", "openshift");
const LINK = "vm.kubevirt.io/template";
const VERSION = `${LINK}.version`;
let cluster, shell;

beforeAll(async () => {
  cluster = await startCluster(site);
  shell = new Project(site, cluster.env);
  await installOptionalCrds(cluster, ["instancetypes"]);
  await cluster.apply(
    TEMPLATE,
    sampleTemplate("gold", "golden"),
    ...["openshift", NAMESPACE].map((namespace) => sampleTemplate("twin", namespace)),
    {
      apiVersion: "instancetype.kubevirt.io/v1beta1",
      kind: "VirtualMachineClusterPreference",
      metadata: { name: "linux" },
      spec: {},
    },
  );
});

const golden = { [LINK]: "gold", [`${LINK}.namespace`]: "golden" };
const SITUATIONS = {
  optedOut: { labels: { [LINK]: "app", "shiftyard/propagate": "false" } },
  managed: { labels: { [LINK]: "app", "argocd.argoproj.io/instance": "vms" } },
  unknownBase: { labels: { [LINK]: "app", [VERSION]: "v1" } },
  templateGone: { labels: { [LINK]: "gone", [`${LINK}.namespace`]: "openshift" } },
  ambiguousLink: { labels: { [LINK]: "twin" } },
  outOfReach: { labels: golden, args: { namespaces: ["openshift", "golden"] } },
  templateNotFound: { labels: { [LINK]: "unheard-of" } },
  noTemplate: { labels: {} },
  instancetypeNotFollowed: { labels: {}, spec: { preference: { name: "linux" } } },
  templateNotFollowed: { labels: { [LINK]: "twin", [`${LINK}.namespace`]: NAMESPACE } },
  otherNamespace: { labels: { [LINK]: "app" }, args: { vms: { namespaces: ["other"] } } },
  notSelected: { labels: { [LINK]: "app" }, args: { vms: { selector: "ring=0" } } },
};

const filledIn = (text) =>
  text
    .replace("LABEL=VALUE", "team=a")
    .replace(/\bTEMPLATE\b/, "app")
    .replace(/\bNAMESPACE\b/, "openshift");
const oc = (...args) => shell.must("oc", ...args).then(() => ({}));
const run = (text) => shell.must("sh", "-c", /^oc .*/ms.exec(filledIn(text))[0]).then(() => ({}));
const link = (text) => ({ links: [parse(/\{.*\}/.exec(filledIn(text))[0])] });

/** Each gives the settings to add. */
const CARRY_OUT = {
  optIn: (text, name) => oc("label", "vm", name, "-n", NAMESPACE, `${text.split(" ").at(-1)}-`),
  optInManaged: run,
  labelVm: run,
  linkBySelector: link,
  moveToTemplate: link,
  useRule: (text) => ({ rules: [parse(/\{.*\}/.exec(text)[0].replace("FIELD: VALUE", "hostname: web"))] }),
  followInstancetypes: () => ({ instancetypes: {} }),
  followTemplate: (text) => ({ namespaces: ["openshift", /namespaces include (\S+),/.exec(text)[1]] }),
  addNamespace: (text) => ({ vms: { namespaces: ["other", /^add (\S+)/.exec(text)[1]] } }),
  widenSelector: (_, name) => oc("label", "vm", name, "-n", NAMESPACE, "ring=0"),
  addRelease() {
    const folder = site.folder("history");
    const release = edit(TEMPLATE, ({ vm }) => (vm.metadata.labels[VERSION] = "v1"));
    writeFileSync(join(folder, "common-templates-v1.yaml"), JSON.stringify(release));
    return { history: [folder] };
  },
};

async function situation(kind, suffix) {
  const { labels, spec, args } = SITUATIONS[kind];
  const name = `${kind}-${suffix}`.toLowerCase();
  const vm = vmFrom(TEMPLATE, `${NAMESPACE}/${name}`);
  await cluster.apply({
    ...vm,
    metadata: { ...vm.metadata, labels: { ...labels, team: "a" } },
    spec: { ...vm.spec, ...spec },
  });
  const explain = (more = {}) =>
    explainVm(storedStack(new PropagationStack(cluster, { ...args, ...more })), {
      namespace: NAMESPACE,
      name,
    });
  const before = await explain();
  expect(before.kind).toBe(kind);
  return { name, before, explain };
}

describe.each(Object.keys(SITUATIONS))("%s", (kind) => {
  const remedies = REASONS[kind].remedies.map((remedy, index) => [remedy, index]);
  test.each(remedies)("is lifted by %s", async (remedy, index) => {
    const { name, before, explain } = await situation(kind, index);
    const after = await explain(await CARRY_OUT[remedy](before.advice[index], name));
    expect([after.kind, after.advice]).toEqual([undefined, []]);
  });
});

test.each([
  ["managed", (reason) => ({ vms: parse(/includeManaged: .*/.exec(reason)[0]) })],
  ["outOfReach", (reason) => ({ reach: [parse(/\{.*\}/.exec(reason)[0])] })],
  ["unknownBase", (reason) => ({ [/set (\w+)/.exec(reason)[1]]: true })],
])("the setting that the reason %s names lifts it", async (kind, pasted) => {
  const { before, explain } = await situation(kind, "reason");
  expect((await explain(pasted(before.reason))).kind).toBeUndefined();
});

test('reach with "*" lets one Template reach every namespace, and no other Template', async () => {
  const { explain } = await situation("outOfReach", "star");
  const reach = (template) => ({ namespaces: ["golden"], reach: [{ template, namespaces: ["*"] }] });
  expect((await explain(reach("golden/gold"))).source).toBe("golden/gold");
  expect((await explain(reach("golden/gold"))).kind).toBeUndefined();
  expect((await explain(reach("golden/other"))).kind).toBe("outOfReach");
});
