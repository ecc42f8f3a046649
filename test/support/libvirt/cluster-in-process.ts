// Runs LibvirtCluster's steps and its providers' functions in this process. The VMs run, but boot nothing.
import { once } from "node:events";
import { createServer } from "node:net";
import { onTestFinished } from "vitest";
import { resolveConfig } from "../../../components/libvirt-cluster/config/resolve.ts";
import { connect, readCurrentState } from "../../../components/libvirt-cluster/plan/current-state.ts";
import { makePlan } from "../../../components/libvirt-cluster/plan/plan.ts";
import { checkPlan } from "../../../components/libvirt-cluster/plan/preflight.ts";
import cleanup from "../../../components/libvirt-cluster/resources/cleanup-provider.ts";
import { defineDomain } from "../../../components/libvirt-cluster/resources/domain-provider.ts";
import image from "../../../components/libvirt-cluster/resources/image-provider.ts";
import network from "../../../components/libvirt-cluster/resources/network-provider.ts";
import * as props from "../../../components/libvirt-cluster/resources/props.ts";
import { readMembers } from "../../../components/libvirt-cluster/vms/members.ts";
import { recordOnMember } from "../../../components/libvirt-cluster/vms/repairs.ts";
import { Virsh } from "../../../components/libvirt/virsh.ts";
import { makePki } from "../../../sandbox/hypervisor/cluster-files.ts";
import { prepareCluster } from "../../../sandbox/parts/libvirt-cluster.ts";
import { Project } from "../../../sandbox/project.ts";

/** What tells one installation's files from another's. */
export const newSecrets = async (lab) => ({
  pki: await makePki(lab.site.folder("pki")),
  adminToken: "MARKER",
  bootstrapperToken: "MARKER",
});

/** A project whose cluster's API does not answer. */
async function withoutApi(lab) {
  const project = new Project(lab.site);
  const config = await prepareCluster(lab.hypervisor, project, await newSecrets(lab));
  project.write("cluster/guest.qcow2", lab.blankImage("1G"));
  // A jump host that hangs up, so that the API is soon known not to answer.
  const server = createServer((socket) => socket.destroy()).listen(0, "127.0.0.1");
  await once(server, "listening");
  lab.site.defer(() => server.close());
  config.jumpHost.port = server.address().port;
  return { project, config };
}

/** Makes the project's folder the working one. `prepared` is what `idleCluster` gives. */
export async function newStack(lab, owner, prepared) {
  const { project, config } = prepared ?? (await withoutApi(lab));
  process.chdir(project.dir);
  const preview = async (changes = {}) => {
    const spec = resolveConfig({ ...config, ...changes });
    const options = { host: await connect(spec), knownHostsFile: "known_hosts" };
    const current = await readCurrentState(spec, { owner, defaultName: "lab" }, options);
    const plan = makePlan(spec, current);
    const said = (await checkPlan(spec, current, plan)).map(({ level, message }) => `${level}: ${message}`);
    return { spec, plan, said: said.join("\n") };
  };
  return { project, config, preview };
}

export async function create(provider, given) {
  const { inputs } = await provider.check({}, JSON.parse(JSON.stringify(given)));
  return provider.create(inputs);
}

/** A stack with the VMs of these labels, which are recorded as joined. */
export async function builtStack(lab, owner, labels, prepared) {
  const stack = await newStack(lab, owner, prepared);
  const { spec, plan } = await stack.preview();
  const everything = props.cleanupProps(plan);
  onTestFinished(() => cleanup.delete("", { ...everything, access: { ...plan.access, deleteJoined: true } }));
  await create(image, props.imageProps(spec, plan));
  await create(network, props.networkProps(plan));
  const vms = {};
  for (const vm of plan.nodes.filter(({ host }) => labels.includes(host.label))) {
    const given = props.domainProps(spec, plan, vm);
    vms[vm.host.label] = { given, ...(await create(defineDomain(), given)) };
  }
  const client = new Virsh(spec.libvirtUri);
  for (const member of await readMembers(client, owner))
    await recordOnMember(client, member, { joined: true });
  return { ...stack, vms, everything };
}
