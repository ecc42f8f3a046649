// Whether the installer's files belong together, and suit the cluster that the config describes.
import { checkClock, checkIgnition } from "../../libvirt/ignition/checks.ts";
import { checkInstallConfig } from "../../libvirt/ignition/install-config.ts";
import { checkPrivate, readKey } from "../../libvirt/ignition/local-keys.ts";
import { Finding } from "../../platform/findings.ts";
import { count } from "../../platform/text.ts";
import { PLACE, type Spec } from "../config/resolve.ts";
import type { CurrentState } from "./current-state.ts";
import { FILES_PLACE, type InstallFiles, isOfInstallation } from "./install-files.ts";
import { type Plan, vmsOf } from "./plan.ts";

const SAME_RUN = "Use the files of one `openshift-install create ignition-configs`.";
type Bootstrap = NonNullable<InstallFiles["bootstrap"]["content"]>;

const SCHEDULER = "mastersSchedulable in manifests/cluster-scheduler-02-config.yml";

export async function checkFiles(spec: Spec, current: CurrentState, plan: Plan): Promise<Finding[]> {
  const { files, now } = current;
  const vms = vmsOf(plan);
  const toBoot = vms.filter(
    ({ action, repairs }) => action === "build" || repairs.some(({ kind }) => kind === "ignition"),
  );
  const willWait = vms.some(
    ({ action, repairs }) => action === "build" || repairs.some(({ kind }) => kind === "start"),
  );
  const isInstalling = plan.bootstrap.action !== "none";
  const needed = new Set<string>(toBoot.map(({ host }) => host.role));
  if (willWait || isInstalling) needed.add("kubeconfig");

  const findings = (["bootstrap", "master", "worker", "kubeconfig"] as const).flatMap((key) => {
    const { errors, isAbsent } = files[key];
    return needed.has(key) ? errors : isAbsent ? [] : errors.map(({ message }) => Finding.warning(message));
  });
  const level = toBoot.length > 0 ? Finding.error : Finding.warning;
  findings.push(...mismatches(files, plan).map(level));
  if (toBoot.length === 0) return findings;

  await readKey(findings, spec.jumpHost?.identityFile, `${PLACE}.jumpHost.identityFile`);
  const bootstrap = files.bootstrap.content;
  // Its certificates expire after a day, which no longer matters once a master runs.
  if (bootstrap && plan.nodes.every(({ joinState }) => joinState === "no")) {
    const key = await readKey(findings, spec.identityFile, `${PLACE}.identityFile`);
    findings.push(...checkIgnition(bootstrap.ignition, key, PLACE, now), ...checkMasters(spec, bootstrap));
    // An installation that has begun is the user's to finish or give up.
    const isNew = plan.bootstrap.action === "build";
    const obstacles = await checkInstallation(spec, current, bootstrap);
    findings.push(
      ...obstacles.map((each) => (each.level === "error" && !isNew ? Finding.warning(each.message) : each)),
    );
  }
  for (const { path, content } of [files.bootstrap, files.kubeconfig]) {
    if (content) findings.push(...checkPrivate(path, FILES_PLACE));
  }
  return findings;
}

/** Says which of the installer's files are of another installation. */
export function mismatches(
  { bootstrap, master, worker, kubeconfig }: InstallFiles,
  plan: Pick<Plan, "installation" | "nodes">,
): string[] {
  const { domain, rootCa } = plan.installation;
  const isApart = (a: readonly string[] = [], b: readonly string[] = []) =>
    a.length > 0 && b.length > 0 && !a.some((authority) => b.includes(authority));
  const foreign = [
    ...[master, worker].filter(({ content }) => content && !isOfInstallation(content, plan.installation)),
    ...(isApart(bootstrap.content?.rootAuthorities, [rootCa]) ? [bootstrap] : []),
    ...(kubeconfig.content &&
    (kubeconfig.content.domain !== domain ||
      isApart(kubeconfig.content.authorities, bootstrap.content?.apiAuthorities))
      ? [kubeconfig]
      : []),
  ];
  if (foreign.length === 0) return [];
  const subject = `${FILES_PLACE}: ${foreign.map(({ path }) => path).join(" and ")} ${foreign.length > 1 ? "are" : "is"}`;
  return plan.nodes.some(({ joinState }) => joinState !== "no")
    ? [
        `${subject} not of the installation that this stack's nodes belong to. Restore that one's files. To install anew, change ${PLACE}.generation and set deleteJoined: true.`,
      ]
    : [`${subject} not of the same installation as the other files. ${SAME_RUN}`];
}

async function checkInstallation(
  spec: Spec,
  { architecture }: CurrentState,
  bootstrap: Bootstrap,
): Promise<Finding[]> {
  const { network, hosts, libvirtUri } = spec;
  const ranges = network.create
    ? [{ place: `${PLACE}.network.create`, range: network.create }]
    : hosts.map(({ place, ipAddress }) => ({ place: `${place}.ipAddress`, range: ipAddress }));
  return [
    ...checkInstallConfig(bootstrap.ignition, { architecture, ranges }),
    ...checkRouters(spec, bootstrap),
    ...(await checkClock(bootstrap.ignition, libvirtUri, PLACE)),
  ];
}

function checkMasters({ hosts }: Spec, { masterReplicas }: Bootstrap): Finding[] {
  const masters = hosts.filter(({ role }) => role === "master").length;
  if (masterReplicas === undefined || masterReplicas === masters) return [];
  return [
    Finding.error(
      `${PLACE}.masters: the config has ${count(masters, "master")}, but install-config.yaml had controlPlane.replicas: ${masterReplicas}. Make them equal.`,
    ),
  ];
}

function checkRouters({ hosts }: Spec, { routers }: Bootstrap): Finding[] {
  const workers = hosts.filter(({ role }) => role === "worker").length;
  if (routers?.nodes !== "workers" || workers >= routers.replicas) return [];
  return [
    Finding.error(
      workers === 0
        ? `${PLACE}.workers: there are none, and ${SCHEDULER} was false, so the routers could run nowhere. Add workers, or make the files again with it true.`
        : `${PLACE}.workers: the config has ${count(workers, "worker")}, but the installer's files ask for ${routers.replicas} routers, each on a worker of its own, so the installation would never complete. Use ${routers.replicas} workers. Or make the files again, with compute[0].replicas: 1 in install-config.yaml for one router, or with ${SCHEDULER} true.`,
    ),
  ];
}
