// A real kubelet as the cluster's worker, behind a real sshd. Only Shiftyard approves its requests. The VMs boot
// nothing, and the masters' Nodes are made by the test.
import { X509Certificate } from "node:crypto";
import { appendFileSync, readFileSync, rmSync } from "node:fs";
import { join, relative } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { parseRequest, REQUESTS } from "../../../components/libvirt-cluster/api/certificate-request.ts";
import { askCertificates } from "../../../components/libvirt-cluster/certificates/kubelet-store.ts";
import { nodeShell } from "../../../components/libvirt-cluster/certificates/node-shell.ts";
import { readMetadata } from "../../../components/libvirt/domains/domain-xml.ts";
import { Element } from "../../../components/libvirt/xml.ts";
import { KubeApi } from "../../../components/platform/kube/api.ts";
import { DOMAIN } from "../../../sandbox/hypervisor/cluster-files.ts";
import { MONTH_SECONDS } from "../../../sandbox/hypervisor/control-plane.ts";
import { needKubelet, startRealNode } from "../../../sandbox/hypervisor/real-node.ts";
import { until } from "../../../sandbox/site.ts";
import { generateKey } from "../../../sandbox/sshd.ts";
import { noHypervisor, useLab } from "../../support/libvirt/bootstrap-lab.ts";
import { kubeletRequest } from "../../support/libvirt/certificate-requests.ts";
import { idleCluster } from "../../support/libvirt/idle-guests.ts";

const lab = useLab();
const WORKER = `worker-0.${DOMAIN}`;
/** The signer backdates by five minutes, so a kubelet would renew a much shorter certificate without pause. */
const SHORT_SECONDS = 120;
const KERNEL_SETTINGS = ["vm/overcommit_memory", "vm/panic_on_oom", "kernel/panic", "kernel/panic_on_oops"];

const kernelSettings = () => KERNEL_SETTINGS.map((name) => readFileSync(`/proc/sys/${name}`, "utf8"));

test.skipIf(noHypervisor)(
  "a real kubelet joins, renews its serving certificate, and comes back after its client certificate has ended",
  { timeout: 45 * 60_000 },
  async () => {
    await needKubelet();
    const settings = kernelSettings();
    const { site, hypervisor } = lab;
    const { project, config, controlPlane, joinNode } = await idleCluster(lab);
    const { cluster, pki } = controlPlane;
    await controlPlane.signFor(SHORT_SECONDS);
    await project.configure({
      libvirtCluster: { ...config, deleteJoined: true, readiness: { nodesTimeoutSeconds: 300 } },
    });
    const isRunning = (label) =>
      until(
        label,
        async () =>
          (await sleep(1000), await hypervisor.virsh("list", "--name", "--state-running")).includes(label),
        900,
      );
    const domain = async (label) => Element.parse(await hypervisor.virsh("dumpxml", `test-cluster-${label}`));
    const pending = async (signer) =>
      (await cluster.api.list(REQUESTS))
        .map(parseRequest)
        .filter((request) => request.state === "pending" && request.signer.endsWith(signer));

    // It joins.
    const play = async () => {
      for (const label of ["master-0", "master-1", "master-2"]) await isRunning(label);
      for (const label of ["master-0", "master-1", "master-2"]) await joinNode(label);
      await controlPlane.completeBootstrap();
      await controlPlane.completeInstallation();
      await isRunning("worker-0");
      const publicKey = project.read("cluster/keys/core.pub");
      const options = { hostname: WORKER, address: "203.0.113.20", apiAddress: "203.0.113.10", publicKey };
      return startRealNode(site, hypervisor, controlPlane, options);
    };
    const [installed, node] = await Promise.all([project.up(), play()]);
    expect(installed.output).toMatch(
      /worker-0: approved its client[^]*worker-0: approved its serving[^]*Every Node is Ready[^]*is installed/,
    );
    const { clusters } = parse(project.read("cluster/auth/kubeconfig"));
    expect(atob(clusters[0].cluster["certificate-authority-data"])).toContain(
      readFileSync(pki.routerCaCert, "utf8"),
    );
    const certificate = async (kind) =>
      new X509Certificate(
        await node.run(`openssl x509 -in /var/lib/kubelet/pki/kubelet-${kind}-current.pem`),
      );
    const first = await until("its serving certificate", () => certificate("server"));

    // It asks for the next serving certificate, and an `up` with nothing else to do approves that.
    await until(
      "a renewal",
      async () => (await pending("serving")).length > 0 || sleep(1000),
      2 * SHORT_SECONDS,
    );
    expect((await project.up()).output).toMatch(
      /Pending requests that `up` approves: .*\(worker-0, serving\)/,
    );
    await until(
      "the next certificate",
      async () => (await certificate("server")).serialNumber !== first.serialNumber,
    );

    // It is off until both have ended. Its Node still says Ready, as when no controller has run meanwhile.
    await node.run("systemctl stop kubelet");
    const ends = [await certificate("client"), await certificate("server")].map(
      ({ validToDate }) => validToDate,
    );
    await sleep(Math.max(...ends) + 2000 - Date.now());
    for (const { name } of await pending("")) await cluster.api.delete(REQUESTS, { name });
    await controlPlane.signFor(MONTH_SECONDS);
    await node.run("systemctl start kubelet");
    const [asked] = await until("it to ask again", async () => {
      const requests = await pending("client-kubelet");
      return requests.length > 0 && requests;
    });
    expect(asked.username).toContain("node-bootstrapper");
    const kubeconfig = cluster.writeKubeconfig("bootstrapper", await controlPlane.bootstrapperToken());
    await new KubeApi({ kubeconfig }).create(REQUESTS, kubeletRequest("of-another-machine", WORKER));

    const drift = await project.run("shiftyard", "drift", "--stack", "test");
    expect(drift).toMatchObject({
      code: 2,
      output: expect.stringContaining("certificate has ended on worker-0"),
    });
    expect(drift.output).toContain(`${asked.name} is pending`);

    // As on a new CI runner, which has no known_hosts.
    rmSync(join(project.dir, ".shiftyard"), { recursive: true });
    const { output } = await project.up();
    expect(output).toMatch(
      /approved shiftyard-worker-0-\w+, which it made over SSH[^]*restarted its kubelet[^]*approved its serving[^]*Every Node is Ready/,
    );
    for (const name of [asked.name, "of-another-machine"])
      expect(parseRequest(await cluster.api.get(REQUESTS, { name })).state).toBe("denied");
    const renewed = [await certificate("client"), await certificate("server")];
    for (const { validToDate } of renewed)
      expect(validToDate - Date.now()).toBeGreaterThan(MONTH_SECONDS * 990);
    expect(output + (await project.state())).not.toContain("PRIVATE KEY");

    const day = renewed[0].validToDate.toISOString().slice(0, 10);
    expect((await project.preview("--expect-no-changes")).output).toContain(
      `certificates are valid until ${day}`,
    );
    const status = await project.start("shiftyard", ["status", "--stack", "test", "--cwd", project.dir], {
      cwd: site.dir,
    });
    expect(status.all).toMatch(new RegExp(`worker-0 +worker +running +Ready +${day}`));

    // The host key that it showed when it joined is on its VM, and no other is accepted.
    const metadata = readMetadata(await domain("worker-0"));
    const access = {
      jump: hypervisor.jump,
      identityFile: join(project.dir, "cluster/keys/core"),
      knownHostsFile: join(site.dir, "no-known-hosts"),
    };
    expect(metadata.member.hostKey).toMatch(/^ssh-ed25519 /);
    const member = { ...metadata.member, hostKey: await generateKey(join(site.dir, "other-host")) };
    expect((await askCertificates(nodeShell(access, { ...metadata, member }))).why).toContain(
      "not the one on record",
    );

    // A new worker never asks to join, and the wait quotes its console.
    const workers = { ...config.workers, count: 2 };
    await project.configure({
      libvirtCluster: { ...config, workers, deleteJoined: true, readiness: { nodesTimeoutSeconds: 5 } },
    });
    const writeConsole = async () => {
      await isRunning("worker-1");
      const path = (await domain("worker-1")).text("devices/serial/log/@file");
      // The hypervisor's /var is a folder here.
      const log = join(hypervisor.poolDir, "../../..", relative("/var", path));
      appendFileSync(log, 'ignition: GET error: no such host\r\n"source": "data:,MARKER"\r\n');
    };
    const [refusal] = await Promise.all([project.refused("up", "--yes", "--skip-preview"), writeConsole()]);
    expect(refusal).toMatch(
      /worker-1 has not asked to join[^]*console log of worker-1 .* ends:[^]*no such host/,
    );
    expect(refusal).not.toMatch(/MARKER|console log of worker-0/);
    expect(kernelSettings()).toEqual(settings);
  },
);
