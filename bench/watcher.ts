import { createInterface } from "node:readline";
import type { Readable } from "node:stream";
import type { JsonObject } from "../components/platform/json.ts";
import { TEMPLATES, VMS } from "../components/template-propagation/contract.ts";
import { DOMAIN } from "../components/template-propagation/vm/model/model.ts";
import { getAt, setAt } from "../components/template-propagation/vm/model/tree.ts";
import { Cluster } from "../sandbox/cluster.ts";
import { installKubeVirtCrds } from "../sandbox/kubevirt/crds.ts";
import { sampleTemplate, vmFrom } from "../sandbox/kubevirt/samples.ts";
import { Project } from "../sandbox/project.ts";
import { type Site, until } from "../sandbox/site.ts";
import { median, type Row, seconds, timed } from "./measure.ts";

const FLEET = 20;
const ROUNDS = 5;
const MEMORY = [...DOMAIN, "memory", "guest"];

export default async function benchmark(site: Site): Promise<Row[]> {
  const cluster = await Cluster.start(site);
  await installKubeVirtCrds(cluster);
  const project = new Project(site, cluster.env);
  const watched = await fleet(cluster, project, "watched");
  const byHand = await fleet(cluster, project, "by-hand");
  await project.up();

  const watcher = project.start("shiftyard", ["watch", "--stack", "watched"]);
  let runs = 0;
  createInterface({ input: watcher.stdout as Readable }).on("line", (line) => {
    if (line.includes('"msg":"run finished"')) runs++;
  });
  await until("the watcher's first run", () => runs > 0);

  const times: { watcher: number[]; up: number[] } = { watcher: [], up: [] };
  for (let round = 1; round <= ROUNDS; round++) {
    const memory = `${2 + round}Gi`;
    await byHand.edit(memory);
    times.up.push(await timed(() => project.up()));
    await watched.edit(memory);
    times.watcher.push(await timed(() => until("the edit to arrive", () => watched.allHave(memory))));
    await until("the run to end", () => runs > round);
  }
  watcher.kill("SIGTERM");
  await watcher;

  const ours = median(times.watcher);
  const up = median(times.up);
  return [
    {
      work: `The watcher carries an edit to ${FLEET} VMs`,
      measured: `${seconds(ours)}; one \`pulumi up\` takes ${seconds(up)}`,
      target: "within one `pulumi up` plus 1 s",
      holds: ours <= up + 1,
    },
  ];
}

/** A Template, its VMs in a namespace of the same name, and a stack for them. */
async function fleet(cluster: Cluster, project: Project, name: string) {
  const template = sampleTemplate(name);
  await cluster.apply(
    template,
    ...Array.from({ length: FLEET }, (_, n) => vmFrom(template, `${name}/vm-${n}`)),
  );
  await project.configure({ templatePropagation: { names: [name] } }, name);
  return {
    edit(memory: string) {
      const objects = template.objects?.map((vm) => setAt(vm as JsonObject, MEMORY, memory));
      return cluster.api.patch(TEMPLATES, template.metadata, { objects });
    },
    async allHave(memory: string) {
      const vms = await cluster.api.list(VMS, { namespace: name });
      return vms.every((vm) => getAt(vm as unknown as JsonObject, MEMORY) === memory);
    },
  };
}
