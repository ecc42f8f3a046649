// One cluster through its whole life, since five emulated guests are too costly to boot for each promise.
import { existsSync, readdirSync, renameSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { REQUESTS } from "../../../components/libvirt-cluster/api/certificate-request.ts";
import { NODES } from "../../../components/libvirt-cluster/api/cluster-api.ts";
import { KubeApi } from "../../../components/platform/kube/api.ts";
import { DOMAIN } from "../../../sandbox/hypervisor/cluster-files.ts";
import { startClusterPart } from "../../../sandbox/parts/libvirt-cluster.ts";
import { Project } from "../../../sandbox/project.ts";
import { noHypervisor } from "../../support/libvirt/bootstrap-lab.ts";
import { kubeletRequest } from "../../support/libvirt/certificate-requests.ts";
import { killTree } from "../../support/faults.ts";
import { expectReleasedNames } from "../../support/released-names.ts";
import { useSite } from "../../support/site.ts";

const site = useSite();
const UP = ["up", "--yes", "--skip-preview"];
const FIRST = ["master-0", "master-1", "master-2", "worker-0"];

test.skipIf(noHypervisor)(
  "one up installs a cluster, which then grows, survives a killed run, is guarded, and is destroyed",
  { timeout: 45 * 60_000 },
  async () => {
    const project = new Project(site);
    const { hypervisor, controlPlane, config } = await startClusterPart(site, project);
    const { cluster } = controlPlane;
    const set = (changes) => project.configure({ libvirtCluster: { ...config, ...changes } });
    const workers = (count) => ({ workers: { ...config.workers, count } });
    const listed = async (...args) =>
      (await hypervisor.virsh(...args, "--name")).split(/\s+/).filter(Boolean).sort();
    const domains = async (...flags) =>
      (await listed("list", ...flags)).map((name) => name.replace("test-cluster-", ""));
    const nodes = async () =>
      (await cluster.api.list(NODES)).map(({ metadata }) => metadata.name.split(".")[0]);
    await set({});

    const preview = (await project.preview("--diff")).output;
    expect(preview).toMatch(
      /create the network test-cluster[^]*remove test-cluster-bootstrap[^]*boot worker-0/,
    );
    expect([await domains("--all"), existsSync(join(project.dir, ".shiftyard"))]).toEqual([[], false]);

    const token = await controlPlane.bootstrapperToken();
    const bootstrapper = new KubeApi({ kubeconfig: cluster.writeKubeconfig("bootstrapper", token) });
    await bootstrapper.create(REQUESTS, kubeletRequest("stranger", `stranger.${DOMAIN}`));
    const { output } = await project.up();
    expect(output).toMatch(
      /mco-bootstrap done[^]*master-2 has joined[^]*Bootstrap is complete[^]*worker-0: approved its client[^]*Every Node is Ready[^]*is installed/,
    );
    expect(output).toMatch(
      /request stranger is left pending: system:node:stranger\S+ is not a host of this stack/,
    );
    expect(output).not.toContain("does not resolve");
    expect((await cluster.api.get(REQUESTS, { name: "stranger" })).status).toEqual({});
    expect([await domains("--all"), await domains("--autostart"), await nodes()]).toEqual([
      FIRST,
      FIRST,
      FIRST,
    ]);
    expect(await hypervisor.virsh("net-dumpxml", "test-cluster")).not.toContain("bootstrap");
    await project.preview("--expect-no-changes");

    const { libvirtCluster: outputs } = await project.outputs();
    expect(outputs).toMatchObject({ ready: true, apiUrl: `https://api.${DOMAIN}:6443` });
    expect(project.read(outputs.haproxyConfigFile)).not.toContain("bootstrap");
    const script = `cat /sys/block/vdb/serial; echo; getent hosts any.apps.${DOMAIN}; getent hosts 203.0.113.10`;
    expect((await project.must("ssh", "-F", outputs.sshConfigFile, "worker-0", script)).stdout).toMatch(
      /^data-1\n203.0.113.20 .*\n203.0.113.10 +master-0\./,
    );
    // The bootstrap VM is gone, so a master answers.
    const fetchConfig = `curl -sSf --cacert /etc/kubernetes/ca.crt https://api-int.${DOMAIN}:22623/config/master`;
    const served = await project.must("ssh", "-F", outputs.sshConfigFile, "worker-0", fetchConfig);
    expect(JSON.parse(served.stdout).ignition.version).toBe("3.2.0");
    const state = await project.state();
    for (const secret of [cluster.adminToken, "base64,", "BEGIN "])
      expect(preview + output + state).not.toContain(secret);
    const ours = JSON.parse(state).deployment.resources.filter(({ urn }) => urn.includes("LibvirtCluster"));
    expectReleasedNames("libvirt-cluster-names.txt", [
      ...ours.map(({ urn }) => urn.split("::shiftyard::")[1]),
      ...Object.keys(outputs).map((name) => `libvirtCluster.${name}`),
    ]);

    // A run that adds a worker is killed, and the next finishes it with other files, and starts a stopped node.
    await set(workers(2));
    const killed = project.start("pulumi", UP);
    let printed = "";
    await Promise.race([
      killed,
      new Promise((cued) =>
        killed.all.on("data", (chunk) => /Waiting for every Node/.test((printed += chunk)) && cued()),
      ),
    ]);
    expect(printed).toContain("Waiting for every Node");
    killTree(killed.pid);
    await killed;
    await project.must("pulumi", "cancel", "--yes");
    await hypervisor.virsh("destroy", "test-cluster-worker-0");
    project.write("cluster/master.ign", `${project.read("cluster/master.ign")}\n`, 0o600);
    renameSync(join(project.dir, "cluster/bootstrap.ign"), join(project.dir, "bootstrap.away"));
    const finished = (await project.up()).output;
    expect(finished).toContain("Kept as built, since the cluster is in use: master-0, master-1, master-2.");
    expect([await domains(), await nodes()]).toEqual([
      [...FIRST, "worker-1"],
      [...FIRST, "worker-1"],
    ]);
    await project.preview("--refresh", "--expect-no-changes");

    const GUARDED = /will not remove test-cluster-\S+: it has joined the cluster/;
    const { urn } = ours.find(({ urn }) => urn.endsWith("node-master-0"));
    expect(await project.refused(...UP, "--replace", urn)).toMatch(GUARDED);
    expect(await project.refused("destroy", "--yes", "--skip-preview")).toMatch(GUARDED);
    await set(workers(1));
    expect(await project.refused("preview")).toMatch(GUARDED);
    expect(await domains()).toEqual([...FIRST, "worker-1"]);

    await set({ ...workers(1), deleteJoined: true });
    expect((await project.up()).output).toContain(
      "test-cluster-worker-1 is cordoned, drained and then removed with its disks and its Node",
    );
    expect([await domains("--all"), await nodes()]).toEqual([FIRST, FIRST]);
    await project.destroy();
    expect([
      await domains("--all"),
      await listed("net-list", "--all"),
      readdirSync(hypervisor.poolDir),
    ]).toEqual([[], ["default"], []]);
  },
);
