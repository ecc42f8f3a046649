// `plan`, `apply` and `drift` on several stacks, with stale plans, signals and bad arguments.
import { beforeAll, expect, it } from "vitest";
import { FaultProxy } from "../../../sandbox/fault-proxy.ts";
import { Project } from "../../../sandbox/project.ts";
import { until } from "../../../sandbox/site.ts";
import { backendFiles, isWrite, locksOf, startCluster, templateWithVms } from "../../support/automation.ts";
import { useSite } from "../../support/site.ts";

const site = useSite();
const SECRET = "marker-s3cret";
let cluster;

/** A project with the stacks `db` and `web`, each for a Template with one VM in this namespace. */
async function twoStacks(namespace) {
  const proxy = await FaultProxy.start(site, cluster);
  const project = new Project(site, { KUBECONFIG: proxy.kubeconfig, PULUMI_CONFIG_PASSPHRASE: SECRET });
  const stack = async (name) => {
    const made = await templateWithVms(cluster, `${namespace}/${name}`, `${namespace}/${name}-1`);
    await project.configure(made.config, name);
    return made;
  };
  const [db, web] = [await stack("db"), await stack("web")];
  const shiftyard = (...args) => project.run("shiftyard", ...args);
  const adopt = () => Promise.all(["db", "web"].map((name) => project.up("--stack", name)));
  return { proxy, project, db, web, shiftyard, adopt, writes: () => proxy.requests.filter(isWrite) };
}

beforeAll(async () => {
  cluster = await startCluster(site);
});

it("applies three stacks in parallel, and one's failure stops no other", async () => {
  const { project, db, shiftyard } = await twoStacks("parallel");
  await project.configure({ templatePropagation: { onConflict: "panic" } }, "broken");
  const { code, stdout, output } = await shiftyard("apply", "--all", "--parallel", "3", "--format", "json");
  expect(JSON.parse(stdout)).toMatchObject({
    result: "failed",
    stacks: [
      {
        stack: "broken",
        result: "failed",
        errors: [expect.stringContaining('onConflict: "panic" is not allowed')],
      },
      { stack: "db", result: "applied", errors: [] },
      { stack: "web", result: "applied", errors: [] },
    ],
  });
  expect(code).toBe(1);
  expect(output.indexOf("[web] previewing")).toBeLessThan(output.indexOf("[broken] done"));
  expect(output).not.toMatch(new RegExp(`${SECRET}|${cluster.adminToken}|\\bat .*:\\d+:\\d+`));
  expect((await db.vm("parallel/db-1")).metadata.annotations).toHaveProperty("shiftyard/base");
});

it("finds drift but not in a new VM, and writes nothing, not even which stack is selected", async () => {
  const { project, db, web, shiftyard, adopt, writes } = await twoStacks("drift");
  await adopt();
  await web.add("drift/web-2");
  await db.setMemory("4Gi");
  const [files, written] = [backendFiles(project), writes().length];
  const { code, stdout } = await shiftyard("drift", "-s", "web", "-s", "db", "--parallel", "2");
  expect(stdout).toMatch(/Summary\n {2}web {2}no drift\n {2}db {3}drift: 1 VM to update$/);
  expect(code).toBe(2);
  expect(backendFiles(project)).toEqual(files);
  expect(writes()).toHaveLength(written);
  expect((await project.must("pulumi", "stack", "--show-name")).stdout).toBe("web");
});

it("refuses a stale plan before any change, and takes a valid one although a VM is new", async () => {
  const { project, db, web, shiftyard, adopt } = await twoStacks("stale");
  await adopt();
  web.template.objects[0].spec.template.spec.volumes[1].cloudInitNoCloud.userData += `token: ${SECRET}\n`;
  for (const each of [db, web]) await each.setMemory("4Gi");
  const planned = await shiftyard("plan", "--all", "--out", "plan.json", "--format", "markdown");
  expect(planned.stdout).toContain("| db | 1 VM to update |");
  expect(planned.code).toBe(2);
  expect(planned.output + project.read("plan.json")).not.toContain(SECRET);

  await db.setMemory("6Gi");
  const { metadata, spec } = await web.vm("stale/web-1");
  await cluster.apply({
    apiVersion: "kubevirt.io/v1",
    kind: "VirtualMachine",
    metadata: { ...metadata, name: "web-2" },
    spec: JSON.parse(JSON.stringify(spec).replaceAll("web-1", "web-2")),
  });
  const { code, stdout } = await shiftyard("apply", "--plan", "plan.json", "--parallel", "2");
  expect(stdout).toContain("stale/db: the Template or its settings have changed since the plan.");
  expect(code).toBe(1);
  expect(await db.memoryOf()).toBe("2Gi");
  expect([await web.memoryOf(), await web.memoryOf("stale/web-2")]).toEqual(["4Gi", "4Gi"]);
});

it.each([
  ["SIGINT", "its process group, as Ctrl-C does", -1],
  ["SIGTERM", "it alone", 1],
])(
  "leaves no lock when %s reaches %s in mid-write, and the functions finish the work",
  async (signal, _, sign) => {
    const { proxy, project, db, writes } = await twoStacks(signal.toLowerCase());
    await project.up("--stack", "db");
    await db.setMemory("6Gi");
    const before = writes().length;
    proxy.decide = (request) => (isWrite(request) ? "hang" : undefined);
    const running = project.start("shiftyard", ["apply", "-s", "db", "-s", "web"], { detached: true });
    await until("a write", () => writes().length > before);
    expect(locksOf(project)).toHaveLength(1);
    process.kill(sign * running.pid, signal);
    const { exitCode, stdout } = await running;
    proxy.decide = () => undefined;
    expect(stdout).toContain("Stopped before it was done.");
    expect(stdout).toContain("Stopped before this stack began.");
    expect(exitCode).toBe(1);
    expect(locksOf(project)).toEqual([]);

    const script = `
    import { apply, exitCode, plan } from "./node_modules/shiftyard/automation/index.ts";
    const reports = [await apply({ stacks: ["db"] }), await plan({ stacks: ["db"], cwd: "stacks" })];
    console.log(JSON.stringify(reports.map((report) => [report.result, exitCode(report)])));`;
    const finished = await project.must("node", "--input-type=module", "-e", script);
    expect(finished.stdout).toBe('[["applied",0],["unchanged",0]]');
    expect(await db.memoryOf()).toBe("6Gi");
  },
);

it.each([
  [["plan"], "Say which stacks"],
  [["plan", "--all", "-C", "/"], "There is no Pulumi.yaml in /"],
  [["drift", "--all", "--parallel", "0"], "parallel: 0 is too small"],
  [["apply", "--plan", "Pulumi.yaml"], "--plan: Pulumi.yaml is not a saved plan"],
  [["watch", "-s", "missing"], "no stack named 'missing' found"],
])("answers %j in one line", async (args, message) => {
  const { code, output } = await new Project(site).run("shiftyard", ...args);
  expect(output.split("\n")).toEqual([expect.stringContaining(message)]);
  expect(code).toBe(1);
});
