// Each guide of the manual, done as its reader would: the configs and commands come from the page, and each command
// must print what the page shows. A line "..." there stands for any lines.
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, onTestFinished, test } from "vitest";
import { parse, stringify } from "yaml";
import { sampleTemplate, vmFrom } from "../../sandbox/kubevirt/samples.ts";
import { addShop } from "../../sandbox/kubevirt/shop.ts";
import { startWorkersPart } from "../../sandbox/parts/rhel-workers.ts";
import { startTemplatesPart } from "../../sandbox/parts/template-propagation.ts";
import { Project } from "../../sandbox/project.ts";
import { Site } from "../../sandbox/site.ts";
import { ensureKubernetesPlugin } from "../../toolchain/pulumi.ts";
import { borrowCluster } from "../support/cluster.ts";
import { pages, stepsOf } from "../support/docs.ts";
import { addRng } from "../support/template-propagation/fleet.ts";
import { edit } from "../support/template-propagation/merging.ts";

beforeAll(() => ensureKubernetesPlugin());

async function fleet({ site, cluster }) {
  await startTemplatesPart(site, cluster);
  await addShop(cluster);
}

/** What "Getting started" leaves after its third step. */
async function fleetWithStack(world) {
  await fleet(world);
  await world.project.configure({ templatePropagation: {} }, "prod");
  await world.project.up();
}

/** A stock Template in three releases, with VMs from the first, and a successor to the sandbox's Template. */
async function oldFleet(world) {
  const { cluster, project } = world;
  const release = (version, ...changes) =>
    [({ vm }) => (vm.metadata.labels["vm.kubevirt.io/template.version"] = version), ...changes].reduce(
      (template, change) => edit(template, change),
      sampleTemplate("rhel9-server-small"),
    );
  const addEfi = ({ domain }) => (domain.firmware = { bootloader: { efi: { secureBoot: false } } });
  const old = release("v0.34.1");
  await fleet(world);
  await cluster.apply(
    release("v0.35.0", addRng),
    vmFrom(old, "crm/app-1"),
    vmFrom(old, "crm/app-2"),
    edit(sampleTemplate("linux-server-2"), addRng),
  );
  project.write("history/common-templates-v0.34.1.yaml", stringify(old));
  project.write("common-templates-v0.36.0.yaml", stringify(release("v0.36.0", addRng, addEfi)));
  await project.configure({}, "prod");
}

const WORLDS = {
  "docs/getting-started.md": fleet,
  "docs/guides/automation.md": fleetWithStack,
  "docs/guides/restarts.md": fleetWithStack,
  "docs/guides/rules.md": fleet,
  "docs/guides/templates.md": oldFleet,
  "docs/guides/workers.md": ({ site, cluster, project }) => startWorkersPart(site, cluster, project),
};

/** Takes out what differs from one run to the next. */
const steady = (text) =>
  text
    .replace(/https:\/\/\S+:\d+/g, "SERVER")
    .replace(/(\w{3} )?\d{4}-\d\d-\d\d[ T]\d\d:\d\d(:[\d.]+Z)?/g, "TIME")
    .replace(/kubeconfig: \S+/g, "kubeconfig: FILE")
    .replace(/ip(-\d+){4}/g, "NODE")
    .replace(/ +$/gm, "")
    .trim();

function patternOf(shown) {
  const literal = (line) => `${line.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")}\\n`;
  const lines = steady(shown).split("\n");
  return new RegExp(
    `^${lines.map((line) => (line.trim() === "..." ? "(.*\\n)*" : literal(line))).join("")}$`,
  );
}

/** A guide's window must be closed on whatever day this runs. */
function withClosedWindow(text) {
  const inThreeDays = ["wed", "thu", "fri", "sat", "sun", "mon", "tue"][new Date().getUTCDay()];
  return text.replace("days: [sat]", `days: [${inThreeDays}]`);
}

test("every page that shows commands with their output is walked", () => {
  expect(pages.filter((page) => stepsOf(page).length > 0).sort()).toEqual(Object.keys(WORLDS));
});

test.each(Object.keys(WORLDS))("%s works as it is written", { timeout: 20 * 60_000 }, async (page) => {
  const site = new Site();
  onTestFinished(() => site.stop());
  const cluster = await borrowCluster(site);
  const project = new Project(site, cluster.env);
  mkdirSync(join(project.dir, "stacks"));
  await WORLDS[page]({ site, cluster, project });

  for (const { file, text, command, shown } of stepsOf(page)) {
    if (file) {
      const { config } = parse(withClosedWindow(text));
      project.write(file, stringify({ ...parse(project.read(file)), config }));
      continue;
    }
    const { code, stdout, output } = await project.run("sh", "-c", command);
    // 2 says that there are changes, or that something waits.
    const codes = /^ {2}\w+ +failed/m.test(shown) ? [1] : command.startsWith("shiftyard") ? [0, 2] : [0];
    expect.soft(codes, `${command}\n${output}`).toContain(code);
    if (shown) expect.soft(`${steady(stdout)}\n`, command).toMatch(patternOf(shown));
  }
});
