// The tests share one booted guest. Each sets up what it needs in it, and none rebuilds it.
import { beforeAll, describe, expect, test } from "vitest";
import { BRIDGE } from "../../../sandbox/hypervisor/hypervisor.ts";
import { EARLY_STAGES } from "../../../sandbox/hypervisor/installer.ts";
import { noHypervisor, useLab } from "../../support/libvirt/bootstrap-lab.ts";
import { BOOTKUBE_DONE, COMPLETE, JOINED, NO_MASTERS } from "../../support/libvirt/bootstrap-samples.ts";

const lab = useLab();
const MARKER = "/opt/openshift/mco-bootstrap.done";

describe.skipIf(noHypervisor)("a booted guest", () => {
  let stack;
  const wait = (changes) => stack.up(changes).then(() => stack.runs.wait());
  const reachStage = (answers) => stack.inGuest(`touch ${MARKER}`).then(() => stack.answerInGuest(answers));

  beforeAll(async () => {
    stack = await lab.inProcess({
      network: { bridge: BRIDGE.name },
      ipAddress: "198.51.100.31",
      netmask: "255.255.255.0",
      gateway: BRIDGE.gateway,
      dns: BRIDGE.gateway,
      timeZone: "Europe/Tallinn",
    });
    stack.writeIgnition({
      "/usr/local/bin/bootkube.sh": `${EARLY_STAGES}\necho 'Error: cannot pull the release image'\nexit 1`,
    });
    await wait({ readiness: { stage: "kube-apiserver-bootstrap" } });
    await stack.inGuest("until [ -s /run/failed-units ]; do sleep 0.2; done");
  });

  test("has its host name, static address, route, name server and time zone", async () => {
    expect(
      await stack.inGuest("hostname; ip -o -4 address show eth0; ip route; cat /etc/resolv.conf; date +%Z"),
    ).toMatch(
      /^bootstrap.sandbox.example.com\n.* 198.51.100.31\/24 .*\ndefault via 198.51.100.1 [^]*nameserver 198.51.100.1\nEES?T$/,
    );
  });

  test("that stalls is explained, and left running", async () => {
    await stack.inGuest(`rm -f ${MARKER}`);
    await expect(wait({ readiness: { stageTimeoutSeconds: 8 } })).rejects.toThrow(
      /has not reached the stage mco-bootstrap\.\s+Last stage: kube-apiserver-bootstrap\.\s+bootkube\.service \(failed\):\s+Error: cannot pull the release image\s+The VM is left running/,
    );
    expect(await lab.hypervisor.virsh("domstate", "test-bootstrap")).toBe("running");
  });

  test("is ready only once the machine config server answers", async () => {
    await reachStage(NO_MASTERS);
    await expect(wait({ readiness: { stageTimeoutSeconds: 8 } })).rejects.toThrow(
      "mco-bootstrap has passed, but nothing answers on port 22623",
    );
    await stack.inGuest("machine-config-server >/dev/null 2>&1 &");
    expect(await wait()).toMatch(/SSH is up[^]*etcd-bootstrap done[^]*mco-bootstrap done/);
  });

  test("says whether api-int resolves in it", async () => {
    const name = "api-int.sandbox.example.com";
    const seen = async () => (await stack.preview()).plan.kept.internalApi;
    await reachStage(NO_MASTERS);
    await stack.inGuest(
      `mkdir -p /opt/openshift/auth; echo '  server: https://${name}:6443' >/opt/openshift/auth/kubeconfig`,
    );
    expect(await seen()).toEqual({ name, resolves: false });
    await stack.inGuest(`echo 198.51.100.31 ${name} >>/etc/hosts`);
    expect(await seen()).toEqual({ name, resolves: true });
  });

  test("is reached through the jump host as a user whose name has a domain", async () => {
    // The jump host has no such account, and ssh's refusal names the user that it logged in as.
    const jumpHost = { ...stack.config.jumpHost, user: "alice@corp.example.com" };
    await expect(
      stack.preview({ jumpHost, retired: true, readiness: { sshTimeoutSeconds: 1 } }),
    ).rejects.toThrow("alice@corp.example.com@127.0.0.1: Permission denied");
  });

  test("may be rebuilt until masters have joined", async () => {
    await reachStage(NO_MASTERS);
    expect((await stack.preview({ generation: 2 })).plan.action).toBe("build");
  });

  test("is neither rebuilt nor retired while it holds an etcd member", async () => {
    await reachStage(JOINED);
    await expect(stack.up({ generation: 2 })).rejects.toThrow(
      /will not rebuild test-bootstrap \(generation changed\): masters have joined.*bootstrapVm.force: true/,
    );
    await reachStage(BOOTKUBE_DONE);
    await expect(stack.up({ retired: true })).rejects.toThrow(
      /will not retire test-bootstrap: .*has not removed the bootstrap member/,
    );
  });

  test("may be retired once the installation is complete", async () => {
    await reachStage(COMPLETE);
    expect((await stack.preview({ retired: true })).plan).toMatchObject({ action: "none", complete: true });
  });
});
