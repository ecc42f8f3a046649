// Components under Pulumi's mocks, as a team's unit tests run them.
import { writeFileSync } from "node:fs";
import { Socket } from "node:net";
import { join } from "node:path";
import * as pulumi from "@pulumi/pulumi";
import { afterEach, beforeEach, describe, expect, test, vi } from "vitest";
import * as shiftyard from "../../components/index.ts";
import { supplyObjects } from "../../components/platform/mocked.ts";
import { declared, mockCluster, planOf } from "../../components/testing.ts";
import { sampleTemplate, vmFrom } from "../../sandbox/kubevirt/samples.ts";
import { bastionService } from "../../sandbox/machine-api/objects.ts";
import { CHECKOUT } from "../../toolchain/cache.ts";
import { MINIMAL as BOOTSTRAP_VM } from "../support/libvirt/bootstrap-samples.ts";
import { MINIMAL as LIBVIRT_CLUSTER } from "../support/libvirt/cluster-samples.ts";
import { AMI, awsOf, clone, worker } from "../support/machine-api/rhel-objects.ts";
import { useSite } from "../support/site.ts";
import { moreMemory } from "../support/template-propagation/fleet.ts";
import { edit } from "../support/template-propagation/merging.ts";

const site = useSite();
const PUBLIC_KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA";
const pools = { pools: { infra: { instanceType: "m7i.2xlarge" } } };
let made, connect;

afterEach(() => {
  expect(connect).not.toHaveBeenCalled();
  connect.mockRestore();
  supplyObjects(undefined);
});

describe.each([
  ["an update", false],
  ["a preview", true],
])("under the mocks of %s", (_, isPreview) => {
  beforeEach(async () => {
    made = {};
    connect = vi.spyOn(Socket.prototype, "connect").mockImplementation(() => {
      throw new Error("A component has opened a connection.");
    });
    // To read this kubeconfig would fail the component.
    const folder = site.folder("ambient");
    writeFileSync(join(folder, "kubeconfig"), "{ not a kubeconfig");
    vi.stubEnv("KUBECONFIG", join(folder, "kubeconfig"));
    vi.stubEnv("HOME", folder);
    const mocks = {
      call: () => ({ id: AMI, name: "RHEL-8.10.0_HVM-20240514-x86_64-76-Hourly2-GP3" }),
      newResource({ name, inputs }) {
        made[name] = inputs;
        return { id: name, state: { ...inputs, keyName: "rhel-key-pair-1a2b3c" } };
      },
    };
    await pulumi.runtime.setMocks(mocks, "infra", "test", isPreview);
  });

  test.each([
    ["TemplatePropagation", {}, "templates"],
    ["TemplateWatcher", { image: "watcher:1" }, "name"],
    ["WorkerPools", pools, "pools"],
    ["RhelWorkers", { ami: { id: AMI }, keyName: "ops" }, "hosts"],
    ["BootstrapVm", BOOTSTRAP_VM, "ready"],
    ["LibvirtCluster", LIBVIRT_CLUSTER, "apiUrl"],
  ])(
    "%s contacts nothing and declares no child, if the test supplies no cluster",
    async (type, args, output) => {
      const empty = site.folder("empty");
      vi.stubEnv("PATH", empty);
      const libvirtUri = args.libvirtUri && `qemu+unix:///system?socket=${empty}/socket`;
      const component = new shiftyard[type]("it", { ...args, ...(libvirtUri && { libvirtUri }) });
      await declared(component);
      expect(await component[output].isKnown).toBe(false);
      expect(Object.keys(made).filter((name) => name.startsWith("it-"))).toEqual([]);
    },
  );

  test("wrong args are refused as in a preview", async () => {
    const component = new shiftyard.TemplatePropagation("it", { onConflict: "panic" });
    await expect(declared(component)).rejects.toThrow('onConflict: "panic" is not allowed');
  });

  test("WorkerPools declares a set for each supplied source, and waits for no Node", async () => {
    mockCluster(worker("a"), { items: [worker("b")] });
    await declared(new shiftyard.WorkerPools("pools", pools));
    const sets = Object.values(made).filter(({ kind }) => kind === "MachineSet");
    expect(
      sets.map((set) => [awsOf(set).placement.availabilityZone, awsOf(set).instanceType]).sort(),
    ).toEqual([
      ["us-east-1a", "m7i.2xlarge"],
      ["us-east-1b", "m7i.2xlarge"],
    ]);
  });

  test("RhelWorkers puts the image that AWS finds and the key pair that it names into its clones", async () => {
    const publicKeyFile = join(site.folder("key"), "id.pub");
    writeFileSync(publicKeyFile, PUBLIC_KEY);
    const status = { loadBalancer: { ingress: [{ ip: "127.0.0.1" }] } };
    mockCluster(worker("a"), { ...bastionService("test-ssh-bastion", 22), status });
    const args = { ami: { rhel: pulumi.output("8.10") }, publicKeyFile, waitForSsh: false };
    const workers = new shiftyard.RhelWorkers("rhel", args);
    await declared(workers);
    expect(await workers.hosts.isKnown).toBe(false);
    const set = made[`rhel-${clone("a")}`];
    expect(made["rhel-key-pair"]).toEqual({ publicKey: PUBLIC_KEY, region: "us-east-1" });
    expect(awsOf(set)).toMatchObject({ ami: { id: AMI }, keyName: "rhel-key-pair-1a2b3c" });
    expect(JSON.parse(set.metadata.annotations["shiftyard/image"]).request).toBe("8.10/x86_64/hourly/0");
    expect(Object.keys(made)).not.toContain("rhel-ssh");
  });

  test("TemplateWatcher declares its Deployment", async () => {
    mockCluster();
    await declared(new shiftyard.TemplateWatcher("watcher", { image: "watcher:1" }));
    const deployment = Object.values(made).find(({ kind }) => kind === "Deployment");
    expect(deployment.spec.template.spec.containers[0].image).toBe("watcher:1");
  });

  test("the plan shows what a new Template does to the VMs of its last release", async () => {
    const old = sampleTemplate();
    const history = join(site.folder("history"), "old.json");
    writeFileSync(history, JSON.stringify(old));
    mockCluster(edit(old, moreMemory), vmFrom(old, "team-a/web-1"));
    const plan = await planOf(new shiftyard.TemplatePropagation("fleet", { history: [history] }));
    expect(plan.templates.flatMap(({ groups }) => groups)).toMatchObject([
      { vms: ["team-a/web-1"], changes: [{ path: "domain.memory.guest", from: "2Gi", to: "4Gi" }] },
    ]);
  });

  test("the objects can come from a file, as in the example", async () => {
    mockCluster(join(CHECKOUT, "examples/unit-test/cluster.yaml"));
    const plan = await planOf(new shiftyard.TemplatePropagation("fleet", { namespaces: ["team-a"] }));
    expect(plan.templates).toMatchObject([{ template: "team-a/web", counts: { vms: 1 } }]);
    await declared(new shiftyard.WorkerPools("pools", pools));
    expect(Object.values(made).filter(({ kind }) => kind === "MachineSet")).toHaveLength(1);
  });

  test("mistakes in a test name their fix", async () => {
    expect(() => mockCluster(worker("a"), { kind: "Node", apiVersion: "v1", metadata: {} })).toThrow(
      "mockCluster: argument 2 has an object with no metadata.name.",
    );
    await expect(planOf(new shiftyard.TemplatePropagation("it"))).rejects.toThrow(
      "Call mockCluster() before",
    );
  });
});
