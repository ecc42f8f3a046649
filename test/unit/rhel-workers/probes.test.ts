import { once } from "node:events";
import { existsSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { execa } from "execa";
import { expect, it } from "vitest";
import { runtimeExpression } from "../../../components/platform/pulumi/dynamic-resource.ts";
import { writeHostKeys } from "../../../components/platform/ssh/run-script.ts";
import { until } from "../../../sandbox/site.ts";
import { generateKey, startSshd } from "../../../sandbox/sshd.ts";
import { useSite } from "../../support/site.ts";

const site = useSite();

const probe = (name, input) =>
  execa("node", ["-e", `${runtimeExpression(`rhel-workers/${name}`)}()`], {
    input: JSON.stringify(input),
    reject: false,
  });

function sshProbe(knownHostsFile, hosts, concurrency = 8) {
  const withFile = hosts.map((host) => ({ ...host, target: { ...host.target, knownHostsFile } }));
  return probe("ssh-probe", { hosts: withFile, knownHostsFile, concurrency, timeoutMinutes: 10 });
}

it("dials a bounded number of hosts at a time, and does not wait for a Node that is down", async () => {
  let [open, peak, dials] = [0, 0, 0];
  const server = createServer((socket) => {
    [peak, dials] = [Math.max(peak, ++open), dials + 1];
    setTimeout(() => (open--, socket.destroy()), 200);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  site.defer(() => server.close());
  const target = { host: "127.0.0.1", port: server.address().port, user: "ec2-user" };
  const hosts = [..."abcdef"].map((name) => ({ name, joined: true, target }));
  const { exitCode, stderr } = await sshProbe(join(site.dir, "bounded"), hosts, 2);
  expect([exitCode, dials]).toEqual([0, 6]);
  expect(peak).toBeLessThanOrEqual(2);
  expect(stderr).toContain("f has joined, and is not waited for");
});

it("stops at once at a changed host key, with no stack trace", async () => {
  const [identityFile, knownHostsFile] = [join(site.dir, "key"), join(site.dir, "pinned")];
  const key = await generateKey(identityFile);
  const { host, port, user } = await startSshd(site, { authorizedKeys: [key] });
  writeHostKeys(knownHostsFile, { machine: key });
  const target = { host, port, user, identityFile, keyAlias: "machine" };
  const { exitCode, stderr } = await sshProbe(knownHostsFile, [{ name: "new", joined: false, target }]);
  expect(exitCode).toBe(1);
  expect(stderr).toBe(
    `new: The host key of machine has changed. If you know why, delete its line from ${knownHostsFile}.`,
  );
});

it("ends a join command and its children at the deadline, and removes the kubeconfig", async () => {
  const kubeconfig = { file: join(site.dir, "kubeconfig"), content: "secret" };
  const { exitCode, stderr } = await probe("join-probe", {
    command: "sleep 600 & sleep 600",
    hosts: ["new"],
    inventoryFile: "inventory.yaml",
    sshConfigFile: "ssh_config",
    kubeconfig,
    timeoutMinutes: 0.01,
  });
  expect([exitCode, existsSync(kubeconfig.file)]).toEqual([1, false]);
  expect(stderr).toContain("did not end within 0.01 min");
});

// The Command plugin sends SIGKILL on Ctrl-C.
it.each(["SIGKILL", "SIGTERM"])(
  "leaves no command and no kubeconfig behind when %s ends a join",
  async (signal) => {
    const kubeconfig = { file: join(site.dir, `kubeconfig-${signal}`), content: "secret" };
    const running = probe("join-probe", {
      command: "sleep 600 & echo $!; wait",
      hosts: ["new"],
      inventoryFile: "inventory.yaml",
      sshConfigFile: "ssh_config",
      kubeconfig,
      timeoutMinutes: 10,
    });
    const child = Number(String(await once(running.stderr, "data")));
    const isRunning = async () =>
      /^\s*[^Z\s]/.test((await execa("ps", ["-o", "stat=", "-p", String(child)], { reject: false })).stdout);
    expect([existsSync(kubeconfig.file), await isRunning()]).toEqual([true, true]);
    running.kill(signal);
    await until("the command to end", async () => !existsSync(kubeconfig.file) && !(await isRunning()), 30);
  },
);

it("turns on host key checking for a join command, also for an Ansible that ignores the inventory's", async () => {
  const { exitCode } = await probe("join-probe", {
    command: '[ "$ANSIBLE_HOST_KEY_CHECKING" = true ]',
    hosts: ["new"],
    inventoryFile: "inventory.yaml",
    sshConfigFile: "ssh_config",
    timeoutMinutes: 10,
  });
  expect(exitCode).toBe(0);
});
