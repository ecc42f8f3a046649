// The guests and volumes are those of libvirt's test driver, which the real daemon serves.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { readMembers } from "../../../components/libvirt-cluster/vms/members.ts";
import { readAllChains } from "../../../components/libvirt/disks/chains.ts";
import { readHostInventory } from "../../../components/libvirt/read-host.ts";
import { Virsh } from "../../../components/libvirt/virsh.ts";
import { until } from "../../../sandbox/site.ts";
import { noHypervisor, useLab } from "../../support/libvirt/bootstrap-lab.ts";

const lab = useLab();
const [GUESTS, VOLUMES] = [3000, 8500];
const times = (length, make) => Array.from({ length }, (_, n) => make(n));

test.skipIf(noHypervisor)(
  "reads 3,000 guests and 8,500 volumes, in work that grows only with their number",
  async () => {
    const uri = lab.hypervisor.uri.replace("qemu+unix:///system", "test+unix:///default");
    // The driver forgets everything when its last connection closes.
    const holder = lab.site.spawn("holder", [
      "virsh",
      "-c",
      uri,
      "echo --err open; event --loop --event reboot",
    ]);
    onTestFinished(holder.stop);
    await until("the connection", () => holder.log().includes("open"));
    const virsh = new Virsh(uri);
    const dir = lab.site.folder("domains");
    const define = (n) => {
      // Every other guest has its disk in a folder that is no pool.
      const disk = `<disk type="file"><source file="/${n % 2 ? "elsewhere" : "default-pool"}/disk-${n}"/><target dev="vda"/></disk>`;
      const xml = `<domain type="test"><name>vm-${n}</name><memory>1024</memory><os><type>hvm</type></os><devices>${disk}</devices></domain>`;
      writeFileSync(join(dir, `${n}.xml`), xml);
      return ["define", join(dir, `${n}.xml`)];
    };
    const made = await virsh.tryEach([
      ["destroy", "test"],
      ["undefine", "test"],
      ...times(VOLUMES, (n) => ["vol-create-as", "default-pool", `disk-${n}`, "1M"]),
      ...times(GUESTS, define),
    ]);
    expect(made).not.toContain(undefined);

    const [run, tryEach] = [vi.spyOn(virsh, "run"), vi.spyOn(virsh, "tryEach")];
    expect((await readHostInventory(virsh, "owner", { name: "default" })).otherDomains).toHaveLength(GUESTS);
    expect(await readMembers(virsh, "owner")).toEqual([]);
    const chains = await readAllChains(virsh, "owner");
    expect(chains).toHaveLength(GUESTS + VOLUMES);
    expect(chains.filter(({ isComplete }) => !isComplete)).toHaveLength(GUESTS / 2);
    expect(run.mock.calls.length + tryEach.mock.calls.length).toBeLessThan(30);
    expect(tryEach.mock.calls.flat(2).length).toBeLessThan(7 * GUESTS + VOLUMES);
  },
);
