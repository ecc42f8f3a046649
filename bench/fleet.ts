// Everything that only reads, on one fleet: first with 3 VMs, and then with 20,000.
import { DOMAIN } from "../components/template-propagation/vm/model/model.ts";
import { setAt } from "../components/template-propagation/vm/model/tree.ts";
import { Project } from "../sandbox/project.ts";
import {
  type Benchmark,
  call,
  command,
  compared,
  figure,
  idlePreview,
  MIB,
  ocGet,
  type Row,
  seconds,
  sizeOr,
  timed,
} from "./measure.ts";
import { CONFIG, TEMPLATES, variedFleet } from "./varied-fleet.ts";
import { bareCluster, checkPlan, nameOf, range } from "./virtualization.ts";

const SMALL = 3;
const LARGE = sizeOr(20_000);
const STACK = "test";
const UPGRADE = "upgrade.json";
const NEW_RULE = { name: "new", set: { "domain.devices.blockMultiQueue": true } };

const benchmark: Benchmark = async (site) => {
  const cluster = await bareCluster(site);
  const project = new Project(site, { ...cluster.env, SHIFTYARD_REPORT_DIR: "report" });
  const items = TEMPLATES.map((template) => ({
    ...template,
    objects: [setAt(template.objects?.[0], [...DOMAIN, "devices", "rng"], {})],
  }));
  project.write(UPGRADE, JSON.stringify({ apiVersion: "v1", kind: "List", items }));
  await project.configure({ templatePropagation: CONFIG });

  const createVms = await variedFleet(cluster);
  const rows: Row[] = [];
  for (const indexes of [range(0, SMALL), range(SMALL, LARGE)]) {
    await createVms(indexes);
    await project.up();
    rows.push(...(await measure(project, indexes.length > SMALL ? LARGE : SMALL)));
  }
  return rows;
};
export default benchmark;

async function measure(project: Project, vms: number): Promise<Row[]> {
  const of = `of ${figure(vms)} VMs`;
  const { time, peak } = await idlePreview(project);
  checkPlan(project, "current", vms);
  const oc: [string, number] = ["`oc get -A -o json`", await ocGet(project, "vm")];
  const state = Buffer.byteLength(await project.state());
  const rows = [compared(`An idle preview ${of}`, time, oc, vms === LARGE ? 0.4 : undefined)];
  if (vms === LARGE) {
    rows.push({
      work: "Its largest process, and its state",
      measured: `${Math.round(peak / MIB)} MiB; ${(state / 1e6).toFixed(2)} MB`,
      target: "under 500 MiB and 2 MB",
      holds: peak > 0 && peak < 500 * MIB && state < 2e6,
    });
  }

  const both = async (work: string, [name = "", ...args]: string[], options: object) => {
    const row = compared(work, await command(project, name, "--stack", STACK, ...args), oc);
    const api = await call(project, name, options);
    rows.push({ ...row, measured: `${row.measured}; through the API ${seconds(api)}` });
  };
  await both(`\`status\` ${of}`, ["status"], { stacks: [STACK] });
  await both(`\`explain\` of one ${of}`, ["explain", nameOf(0)], { stack: STACK, vm: nameOf(0) });
  await both(`\`plan --what-if\` ${of}, with every Template changed`, ["plan", "--what-if", UPGRADE], {
    stacks: [STACK],
    whatIf: UPGRADE,
  });

  await project.configure({ templatePropagation: { ...CONFIG, rules: [...CONFIG.rules, NEW_RULE] } });
  rows.push(compared(`A preview ${of}, with a new rule for all`, await timed(() => project.preview()), oc));
  checkPlan(project, "toUpdate", vms);
  await both(`\`plan\` of that`, ["plan"], { stacks: [STACK] });
  await project.configure({ templatePropagation: CONFIG });
  return rows;
}
