import { existsSync, symlinkSync } from "node:fs";
import { totalmem } from "node:os";
import { join } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { manifests } from "../../../sandbox/hypervisor/cluster-files.ts";
import { generateKey } from "../../../sandbox/sshd.ts";
import { noHypervisor, useLab } from "../../support/libvirt/bootstrap-lab.ts";
import { certificate, HOUR, wrapped, xz } from "../../support/libvirt/bootstrap-samples.ts";

const lab = useLab();
const errorOf = (run) =>
  run.then(
    () => "no error",
    ({ message }) => message,
  );

describe.skipIf(noHypervisor)("preview", () => {
  test("plans a build and warns of small sizes, without a write on either machine", async () => {
    const stack = await lab.withoutGuest();
    expect(await stack.preview()).toMatchObject({
      plan: { action: "build" },
      output: expect.stringContaining("below OpenShift's documented minimum"),
    });
    expect(await lab.contents()).toEqual([]);
    expect(existsSync(join(stack.project.dir, ".shiftyard"))).toBe(false);
  });

  test("refuses input that would never boot, or never get ready", async () => {
    const file = "rhcos-4.18.1-x86_64-openstack.x86_64.qcow2";
    const stack = await lab.withoutGuest({
      memoryGiB: 16384,
      image: { file },
      readiness: { commands: ["true"] },
    });
    stack.project.write(file, lab.blankImage("1G"));
    stack.writeIgnition({ "/usr/local/bin/install-to-disk.sh": "" });
    vi.stubEnv("SSH_AUTH_SOCK", join(lab.site.dir, "no-agent"));
    onTestFinished(() => vi.unstubAllEnvs());
    const output = await errorOf(stack.preview());
    expect(output).toMatch(/memoryGiB: the VM needs 16384 GiB of memory, and the hypervisor has [\d.]+ GiB/);
    expect(output).toContain("is CoreOS's openstack image");
    expect(output).toContain("is a single-node bootstrap-in-place config");
    expect(output).toContain("no SSH agent answers at SSH_AUTH_SOCK");
  });

  test("sees into a wrapped file, and asks a remote hypervisor for its time", async () => {
    const stack = await lab.withoutGuest({ libvirtUri: lab.hypervisor.sshUri, ipAddress: "10.128.0.31" });
    const { project } = stack;
    stack.writeIgnition({
      ...manifests({ publicKey: project.read("keys/core.pub") }),
      "/opt/openshift/tls/signer.crt": certificate(Date.now() + 2 * HOUR),
    });
    project.write("install/bootstrap.ign", wrapped(project.read("install/bootstrap.ign")), 0o600);
    const output = await errorOf(stack.preview());
    expect(output).toContain("bootstrapVm.ipAddress: 10.128.0.31 overlaps 10.128.0.0/14");
    expect(output).toMatch(/the hypervisor's clock says .* are not valid before/);
  });

  test("only warns of memory that swap may cover", async () => {
    const stack = await lab.withoutGuest({ memoryGiB: (1.5 * totalmem()) / 2 ** 30 });
    expect((await stack.preview()).output).toMatch(
      /the VM needs [\d.]+ GiB of memory, and the hypervisor has/,
    );
  });

  test("warns of a static address with no way out", async () => {
    const stack = await lab.withoutGuest({ netmask: 24 });
    expect((await stack.preview()).output).toContain("the static address has no gateway or dns");
  });

  test("names a file that is missing only once", async () => {
    const stack = await lab.withoutGuest({ image: { file: "absent.qcow2" } });
    expect((await errorOf(stack.preview())).match(/absent.qcow2 does not exist/g)).toHaveLength(1);
  });

  test("reports every error at once, and touches no one else's domain", async () => {
    const mac = "52:54:00:00:10:31";
    const stack = await lab.withoutGuest({
      name: "taken",
      mac,
      pool: "imagse",
      network: { name: "lab" },
      diskGiB: 10,
    });
    const { project } = stack;
    const theirs = `<domain type="qemu"><name>taken</name><memory>65536</memory><os><type>hvm</type></os>
      <devices><interface type="user"><mac address="${mac}"/></interface></devices></domain>`;
    await lab.hypervisor.virsh("define", project.write("theirs.xml", theirs));
    project.write("install/guest.qcow2", xz(lab.blankImage("16G")));
    stack.writeIgnition({ "/opt/openshift/tls/signer.crt": certificate(Date.now() - 30 * HOUR) });
    await generateKey(join(project.dir, "keys/other"));

    const output = await errorOf(stack.up({ identityFile: "keys/other" }));
    for (const error of [
      "bootstrapVm.pool: imagse is not a storage pool of the hypervisor. It has: default.",
      "bootstrapVm.name: the hypervisor has a domain named taken that is not this stack's.",
      `bootstrapVm.mac: ${mac} is in use by the domain taken.`,
      "bootstrapVm.network.name: lab is not a network of the hypervisor. It has: default.",
      "bootstrapVm.diskGiB: 10 is smaller than the image (16 GiB). Use 16 or more",
      "install/bootstrap.ign holds 1 expired certificate",
      "is not a key that the Ignition file lets in as core",
    ]) {
      expect(output).toContain(error);
    }
    await stack.runs.destroy();
    expect(await lab.contents()).toEqual(["taken"]);
    await lab.hypervisor.virsh("undefine", "taken");
  });

  test("refuses a pool that holds no files, an absent bridge and a wrong checksum", async () => {
    await lab.hypervisor.virsh("pool-define-as", "lvm", "logical", "--source-name", "vg");
    const image = { file: "install/guest.qcow2", sha256: "f".repeat(64) };
    const stack = await lab.withoutGuest({ pool: "lvm", network: { bridge: "br1" }, image });
    const output = await errorOf(stack.preview());
    expect(output).toContain("bootstrapVm.pool: lvm is of type logical");
    expect(output).toMatch(
      /bootstrapVm.network.bridge: br1 is not an interface of the hypervisor. It has: br0/,
    );
    expect(output).toMatch(/install\/guest.qcow2 has the checksum \w+, not f{64}/);
  });

  test("names a hypervisor that cannot be reached, together with the local errors", async () => {
    const libvirtUri = `qemu+unix:///system?socket=${lab.site.dir}/nothing`;
    const stack = await lab.withoutGuest({ libvirtUri, ignitionFile: "bootstrap.ign" });
    expect(await errorOf(stack.preview())).toMatch(
      /bootstrapVm.libvirtUri: Cannot connect to qemu\+unix:\/\/\/system \(Failed to connect socket[^]*bootstrapVm.ignitionFile: bootstrap.ign does not exist/,
    );
  });

  test("says what to install when there is no virsh", async () => {
    const stack = await lab.withoutGuest();
    const bin = lab.site.folder("bin");
    symlinkSync("/bin/cat", join(bin, "cat"));
    vi.stubEnv("PATH", bin);
    onTestFinished(() => vi.unstubAllEnvs());
    expect(await errorOf(stack.preview())).toContain("There is no `virsh` on PATH. Install libvirt-client");
  });
});
