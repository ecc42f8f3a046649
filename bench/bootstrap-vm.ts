import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { createReadStream, createWriteStream, statSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { execa } from "execa";
import { checksumOf } from "../components/libvirt/image/read.ts";
import { runScript } from "../components/platform/ssh/run-script.ts";
import { type Hypervisor, startHypervisor } from "../sandbox/hypervisor/hypervisor.ts";
import { bootstrapIgnition, EARLY_STAGES } from "../sandbox/hypervisor/installer.ts";
import { prepareBootstrap } from "../sandbox/parts/bootstrap-vm.ts";
import { Project } from "../sandbox/project.ts";
import { type Site, until } from "../sandbox/site.ts";
import { type Benchmark, median, peakBytes, type Row, seconds } from "./measure.ts";

const MIB = 2 ** 20;
const IMAGE_MIB = 2048;
const ROUNDS = 3;
const UP = ["up", "--yes", "--skip-preview"];

const benchmark: Benchmark = async (site) => {
  const hypervisor = await startHypervisor(site);
  return [await readiness(site, hypervisor), ...(await imageMemory(site, hypervisor))];
};
export default benchmark;

/** From the guest's last marker to the line that tells the user. */
async function readiness(site: Site, hypervisor: Hypervisor): Promise<Row> {
  const project = new Project(site);
  const config = await prepareBootstrap(hypervisor, project);
  const bootkube = { "/usr/local/bin/bootkube.sh": `machine-config-server &${EARLY_STAGES}` };
  project.write(
    "install/bootstrap.ign",
    bootstrapIgnition(project.read("keys/core.pub").trim(), bootkube),
    0o600,
  );
  const guest = {
    host: String(config.ipAddress),
    port: 22,
    user: "core",
    identityFile: join(project.dir, "keys/core"),
    jump: hypervisor.jump,
  };

  const delays: number[] = [];
  for (let generation = 1; generation <= ROUNDS; generation++) {
    await project.configure({ bootstrapVm: { ...config, generation, force: true } });
    const up = project.start("pulumi", UP);
    let output = "";
    let marked = NaN;
    let told = NaN;
    up.all?.on("data", (chunk) => {
      if ((output += String(chunk)).includes("Masters may now start")) told ||= performance.now();
    });
    await until("the early stages", () => output.includes("kube-apiserver-bootstrap done"), 300);
    const target = { ...guest, knownHostsFile: join(project.dir, `known_hosts.${generation}`) };
    const onLine = () => (marked = performance.now());
    await runScript(target, "echo; touch /opt/openshift/mco-bootstrap.done", { timeoutSeconds: 60, onLine });
    if ((await up).exitCode !== 0) throw new Error(output);
    delays.push((told - marked) / 1000);
  }
  await project.destroy();
  return {
    work: "Bootstrap VM: last marker to ready",
    measured: `${seconds(median(delays))}, at worst ${seconds(Math.max(...delays))} of ${ROUNDS} (the playbook polls every 15 s)`,
    target: "2 s",
    holds: Math.max(...delays) <= 2,
  };
}

/** The largest process of a whole `pulumi up` that downloads, unpacks, verifies and uploads an image. */
async function imageMemory(site: Site, hypervisor: Hypervisor): Promise<Row[]> {
  const project = new Project(site);
  const config = await prepareBootstrap(hypervisor, project);
  const image = join(project.dir, "install/guest.qcow2");
  await pipeline(
    padding(IMAGE_MIB - Math.floor(statSync(image).size / MIB)),
    createWriteStream(image, { flags: "a" }),
  );
  await Promise.all([execa("gzip", ["-1", "--keep", image]), execa("xz", ["-0", "--keep", image])]);
  const server = createServer((request, response) => {
    pipeline(createReadStream(image + (request.url?.slice(1) ?? "")), response).catch(() => undefined);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  site.defer(() => server.close());

  const rows: Row[] = [];
  for (const [form, suffix] of Object.entries({ plain: "", gzip: ".gz", xz: ".xz" })) {
    const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/${suffix}`;
    await project.configure({
      bootstrapVm: { ...config, image: { url, sha256: await checksumOf(image + suffix, "image") } },
    });
    const up = project.start("pulumi", UP);
    let peak = 0;
    const finished = up.then(() => true);
    while (!(await Promise.race([finished, sleep(100)]))) peak = Math.max(peak, peakBytes(up.pid));
    const { exitCode, all } = await up;
    if (exitCode !== 0) throw new Error(String(all));
    const took = /bootstrap-image created \((\d+)/.exec(String(all))?.[1];
    rows.push({
      work: `Bootstrap VM: a 2 GiB image, ${form}`,
      measured: `${Math.round(peak / 1e6)} MB in the largest process; ${took} s`,
      target: "300 MB",
      holds: peak < 300e6,
    });
    await project.destroy();
  }
  return rows;
}

/** qcow2 ignores what follows its last cluster. An eighth of this cannot be compressed. */
function* padding(mib: number): Generator<Buffer> {
  for (let n = 0; n < mib; n++) yield Buffer.concat([randomBytes(MIB / 8)], MIB);
}
