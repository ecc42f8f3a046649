import { copyFileSync, mkdirSync, renameSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { KEY_PAIR, RHEL_AMI } from "../../../sandbox/machine-api/aws-cluster.ts";
import { until } from "../../../sandbox/site.ts";
import { generateKey } from "../../../sandbox/sshd.ts";
import { awsOf, clone, playbookClone, worker } from "../../support/machine-api/rhel-objects.ts";
import { useAwsCluster } from "../../support/machine-api/rhel-workers.ts";
import { hasShared, sharedDocuments } from "../../support/shared.ts";

const realSet = (name) => sharedDocuments(`machine-api/machinesets/${name}.yaml`)[0];
const world = useAwsCluster();

describe.skipIf(!hasShared)("with the real CRDs", () => {
  it("clones a live export and a spot set, and Ansible reaches their hosts through the bastion", async () => {
    const sources = [realSet("worker-live-export"), realSet("worker-spot-autoscaled")];
    const names = sources.map((set) => set.metadata.name);
    await world.reset(...sources);
    const { project, groups } = await world.stack({ sources: { names } });
    await project.up();
    await project.preview("--refresh", "--expect-no-changes");

    const [exported, spot] = await Promise.all(names.map((name) => world.set(`${name}-rhel`)));
    expect(awsOf(exported)).toEqual({
      ...awsOf(sources[0]),
      metadata: {},
      ami: { id: RHEL_AMI },
      keyName: KEY_PAIR,
    });
    expect(awsOf(spot).spotMarketOptions).toEqual({});
    const { stdout } = await project.must(
      "ansible",
      "-i",
      "inventory.yaml",
      "-m",
      "ping",
      "--one-line",
      "new_workers",
    );
    expect(groups().new_workers).toHaveLength(4);
    for (const host of groups().new_workers) expect(stdout).toContain(`${host} | SUCCESS`);
  });
});

it("takes over the playbook's clone with its hosts, but only with adopt", async () => {
  await world.reset(worker("a"), playbookClone(worker("a", 2)));
  await until("the playbook's Machines", async () => (await world.machines()).length === 2);
  const [before, machines] = [await world.set(clone("a")), await world.machines()];
  const { project, configure, refused, outputs } = await world.stack({
    ami: undefined,
    keyName: undefined,
    ansibleVars: "vars.yml",
  });
  project.write(
    "vars.yml",
    `openshift_aws_scaleup_ami: ${RHEL_AMI}\nopenshift_aws_scaleup_key: ${KEY_PAIR}\n`,
  );
  expect(await refused("preview")).toContain(`${clone("a")} exists and is not this stack's`);
  await configure({ adopt: true });
  await project.up();
  await configure();
  await project.preview("--expect-no-changes");
  expect((await world.set(clone("a"))).metadata.uid).toBe(before.metadata.uid);
  expect((await outputs()).hosts.map((host) => host.machine)).toEqual(machines);
});

it("lets ansible, ssh -F and remote.Command through an external bastion, whatever the paths hold", async () => {
  await world.reset(worker("a"));
  const { project } = await world.stack();
  const odd = `it's "100%h" {{ odd }}`;
  const [hostKey, bastionKey] = [`${odd}/host key`, `${odd}/bastion's key`];
  const port = await world.network.startBastion(await generateKey(join(project.dir, bastionKey)));
  copyFileSync(world.keyFile, join(project.dir, hostKey));
  const args = {
    ami: { id: RHEL_AMI },
    keyName: KEY_PAIR,
    identityFile: hostKey,
    bastion: { host: "127.0.0.1", port, user: "ec2-user", identityFile: bastionKey },
    inventoryVars: { note: "{{ 6 * 7 }}" },
  };
  project.write(
    "index.ts",
    `import { remote } from "@pulumi/command";
     import { RhelWorkers } from "./node_modules/shiftyard/components/rhel-workers/index.ts";
     const workers = new RhelWorkers("rhel", ${JSON.stringify(args)});
     const connection = workers.connections.apply((all) => Object.values(all)[0]);
     export const { stdout } = new remote.Command("hello", { connection, create: "id -un" });
     export const { hosts, inventoryFile, sshConfigFile } = workers;`,
  );
  // The project's own path goes into both files too.
  mkdirSync(join(world.site.dir, odd));
  renameSync(project.dir, (project.dir = join(world.site.dir, odd, "project")));
  await project.must("pulumi", "stack", "select", "test");
  await project.up();

  const { stdout, hosts, inventoryFile, sshConfigFile } = await project.outputs();
  const ssh = await project.must("ssh", "-F", sshConfigFile, hosts[0].name, "id -un");
  const ansible = await project.must(
    "ansible",
    "-i",
    inventoryFile,
    "new_workers",
    "-m",
    "shell",
    "-a",
    "echo $(id -un) '{{ note }}'",
  );
  expect([stdout, ssh.stdout]).toEqual(["ec2-user", "ec2-user"]);
  expect(ansible.stdout).toContain("root {{ 6 * 7 }}");
});
