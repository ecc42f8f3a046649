// No command deletes a Template from `files` unless it is told to, and none deletes one that is not the stack's to lose.
import { readFileSync } from "node:fs";
import { beforeAll, beforeEach, describe, expect, test } from "vitest";
import { stringify } from "yaml";
import { TEMPLATES, VMS } from "../../../components/template-propagation/vm/kinds.ts";
import { FaultProxy } from "../../../sandbox/fault-proxy.ts";
import { sampleTemplate, vmFrom } from "../../../sandbox/kubevirt/samples.ts";
import { Project } from "../../../sandbox/project.ts";
import { until } from "../../../sandbox/site.ts";
import { ensureKubernetesPlugin } from "../../../toolchain/pulumi.ts";
import { isWrite, startCluster } from "../../support/automation.ts";
import { killTree } from "../../support/faults.ts";
import { saveBackend } from "../../support/save-backend.ts";
import { useSite } from "../../support/site.ts";

const site = useSite();
let cluster, proxy;
beforeAll(async () => {
  await ensureKubernetesPlugin();
  cluster = await startCluster(site);
  proxy = await FaultProxy.start(site, cluster);
});

const UP = ["up", "--yes", "--skip-preview"];
const DESTROY = ["destroy", "--yes", "--skip-preview"];
/** Today's Pulumi differs in how it replaces, so it repeats only the attempts that run the program. */
const WITH_DESTROY = process.env.SHIFTYARD_PULUMI !== "current";

const PROGRAM = `
import { readFileSync } from "node:fs";
import * as k8s from "@pulumi/kubernetes";
import * as pulumi from "@pulumi/pulumi";
import { TemplatePropagation } from "./node_modules/shiftyard/components/index.ts";

const { NAME = "fleet", FILE = "templates.yaml", LOGIN = "kubeconfig", UNKNOWN, REMOVED, RECLAIM } = process.env;
const provider = new k8s.Provider("own", { kubeconfig: readFileSync(LOGIN, "utf8"), upsertExistingObjects: true });
const later = (id) => new pulumi.dynamic.Resource({ create: async () => ({ id }) }, "later", {}).id;
const args = { files: [UNKNOWN ? later(FILE) : FILE], adopt: true, reclaim: Boolean(RECLAIM) };
const aliases = NAME === "fleet" ? [] : [{ name: "fleet" }];
if (!REMOVED) new TemplatePropagation(NAME, args, { providers: [provider], aliases });
`;

// The stack makes `spare` and `used`, adopts `theirs`, and knows nothing of `copy`. A VM comes from `used`.
describe.each(["finished", "killed"])("after a %s first up", (namespace) => {
  let project, restoreState, urns, made;
  const templates = () => cluster.api.list(TEMPLATES, { namespace });
  const idsOf = (objects) => Object.fromEntries(objects.map(({ metadata }) => [metadata.name, metadata.uid]));
  const inventory = async () =>
    idsOf([...(await templates()), ...(await cluster.api.list(VMS, { namespace }))]);
  const urnOf = (name) => urns.find((urn) => urn.endsWith(`::${name}`));

  beforeAll(async () => {
    const [spare, used, theirs] = ["spare", "used", "theirs"].map((name) => sampleTemplate(name, namespace));
    await cluster.apply(theirs, vmFrom(used, `${namespace}/web`));
    project = new Project(site);
    const login = readFileSync(proxy.kubeconfig, "utf8");
    const { cert } = cluster.tls;
    project.write("kubeconfig", login);
    project.write(
      "new-ca",
      login.replace(cert.toString("base64"), Buffer.concat([cert, cert]).toString("base64")),
    );
    expect(project.read("new-ca")).not.toBe(login);
    project.write("templates.yaml", stringify([spare, used, theirs]));
    project.write("index.ts", PROGRAM);
    await project.configure({});
    await (namespace === "finished" ? project.up() : killAtLastTemplate());

    const original = await cluster.api.get(TEMPLATES, spare.metadata);
    await cluster.apply({ ...original, metadata: { ...original.metadata, name: "copy" } });
    made = await templates();
    urns = JSON.parse(await project.state()).deployment.resources.map(({ urn }) => urn);
    restoreState = saveBackend(site, project);
  });

  /** All three Templates are written, and the state lacks at least the last. */
  async function killAtLastTemplate() {
    const up = project.start("pulumi", UP);
    let writes = 0;
    proxy.decide = (request) =>
      void (
        isWrite(request) &&
        request.url.pathname.includes("/templates") &&
        ++writes === 3 &&
        killTree(up.pid)
      );
    expect((await up).signal).toBe("SIGKILL");
    proxy.decide = () => undefined;
    const isApplied = ({ metadata }) => metadata.annotations?.["shiftyard/applied-by"];
    await until("the last write", async () => (await templates()).filter(isApplied).length === 3);
    await project.must("pulumi", "cancel", "--yes");
  }

  beforeEach(async () => {
    restoreState();
    await cluster.apply(
      ...made.map((each) => ({ ...each, apiVersion: TEMPLATES.apiVersion, kind: "Template" })),
    );
  });

  /** Runs Pulumi, and gives the names of all that is gone or was made anew. */
  async function lostBy(args, env = {}) {
    const before = await inventory();
    const { exitCode, all } = await project.start("pulumi", args, { env: { ...project.env, ...env } });
    expect(exitCode, all).toBe(0);
    const after = await inventory();
    return Object.keys(before).filter((name) => after[name] !== before[name]);
  }

  const claim = `fleet-claim-${namespace}/spare`;
  const stored = ["own", "fleet-memory", claim];
  const leaves =
    namespace === "finished" ? [`fleet-template-${namespace}/spare`, `fleet-rollout-${namespace}/used`] : [];

  test.each(["own", claim, ...leaves])("up --replace of %s loses nothing", async (name) => {
    expect(await lostBy([...UP, "--replace", urnOf(name)])).toEqual([]);
  });

  // A new memory is like that of another stack with this name, so the run asks for `reclaim`.
  test("up --replace of the memory is refused, and loses nothing", async () => {
    const before = await inventory();
    expect(await project.refused(...UP, "--replace", urnOf("fleet-memory"))).toContain("reclaim");
    expect(await inventory()).toEqual(before);
  });

  test("up --replace of everything loses nothing, and a later destroy still knows what is whose", async () => {
    expect(await lostBy([...UP, ...urns.flatMap((urn) => ["--replace", urn])], { RECLAIM: "1" })).toEqual([]);
    expect(await lostBy(DESTROY)).toEqual(["spare"]);
  });

  test.each([
    ["a rename with aliases", UP, { NAME: "renamed" }],
    ["an arg that preview does not know", ["up", "--yes"], { UNKNOWN: "1" }],
    ["a provider with a new CA", UP, { LOGIN: "new-ca" }],
  ])("%s loses nothing", async (_what, args, env) => {
    expect(await lostBy(args, env)).toEqual([]);
  });

  test("a removed section deletes only the stack's own Template that has no VMs", async () => {
    expect(await lostBy(UP, { REMOVED: "1" })).toEqual(["spare"]);
  });

  if (namespace === "finished")
    test("`shiftyard apply` deletes a Template that left `files` only if it is told to", async () => {
      const apply = (...flags) =>
        project.start("shiftyard", ["apply", "--stack", "test", ...flags], {
          env: { ...project.env, FILE: "fewer.yaml" },
        });
      project.write("fewer.yaml", stringify(sampleTemplate("used", namespace)));
      const { spare, ...others } = await inventory();
      const refused = await apply();
      expect(refused.stdout).toContain("delete Template finished/spare\n");
      expect([refused.exitCode, await inventory()]).toEqual([1, { spare, ...others }]);
      const allowed = await apply("--allow-delete");
      expect([allowed.exitCode, await inventory()], allowed.all).toEqual([0, others]);
    });

  if (WITH_DESTROY)
    describe("destroy", () => {
      test.each(leaves)("--target %s loses nothing", async (name) => {
        expect(await lostBy([...DESTROY, "--target", urnOf(name)])).toEqual([]);
      });

      test.each(["own", "fleet-memory"])("--target %s is refused without its dependents", async (name) => {
        const before = await inventory();
        expect(await project.refused(...DESTROY, "--target", urnOf(name))).toContain("--target-dependents");
        expect(await inventory()).toEqual(before);
      });

      test.each(stored)(
        "--target %s with its dependents deletes only the Template that has no VMs",
        async (name) => {
          expect(await lostBy([...DESTROY, "--target", urnOf(name), "--target-dependents"])).toEqual([
            "spare",
          ]);
        },
      );

      test("of the stack deletes only its own Template that has no VMs", async () => {
        expect(await lostBy(DESTROY)).toEqual(["spare"]);
      });
    });
});
