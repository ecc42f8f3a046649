// A small guest with the real Ignition, sshd and curl, and scripts (guest/) for the rest of CoreOS.
import {
  cpSync,
  existsSync,
  globSync,
  mkdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
  truncateSync,
  writeFileSync,
} from "node:fs";
import { basename, dirname, join } from "node:path";
import { execa } from "execa";
import { cached, say } from "../../toolchain/cache.ts";
import { Unavailable } from "../site.ts";
import { needOpenSsh } from "../sshd.ts";
import { needPackages, withApt } from "../system-packages.ts";

const SCRIPTS = join(import.meta.dirname, "guest");
const MBR = "/usr/lib/syslinux/mbr/mbr.bin";
const MIB = 2 ** 20;
const BOOT = { startMiB: 1, sizeMiB: 31, type: 0x0e };
const ROOT = { startMiB: 32, sizeMiB: 224, type: 0x83 };

// In the order that they load. One that a kernel has built in has no file, and is passed over.
const MODULES = [
  "virtio_ring",
  "virtio",
  "virtio_pci_legacy_dev",
  "virtio_pci_modern_dev",
  "virtio_pci",
  "virtio_blk",
  "virtio-rng",
  "failover",
  "net_failover",
  "virtio_net",
  "qemu_fw_cfg",
];

const HOST_PROGRAMS = [
  "/usr/sbin/sshd",
  "/usr/lib/openssh/sshd-session",
  "/usr/lib/openssh/sshd-auth",
  "/usr/bin/ssh-keygen",
  "/usr/bin/curl",
  "/usr/bin/getent",
  "/usr/bin/openssl",
];

const FILES = {
  "etc/passwd":
    "root:x:0:0::/root:/bin/sh\ncore:x:0:0::/home/core:/bin/sh\nsshd:x:74:74::/run/sshd:/bin/false\n",
  "etc/group": "root:x:0:\n",
  "etc/hosts": "127.0.0.1 localhost\n",
  "etc/hostname": "localhost\n",
  "etc/selinux/config": "SELINUXTYPE=targeted\n",
  "etc/ssh/sshd_config": [
    "HostKey /etc/ssh/key",
    "AuthorizedKeysFile .ssh/authorized_keys .ssh/authorized_keys.d/ignition",
    // The default exchange takes seconds on an emulated CPU.
    "KexAlgorithms curve25519-sha256",
    "StrictModes no\n",
  ].join("\n"),
};

/** The path of the guest's qcow2 image, which is built once. */
export async function guestImage(): Promise<string> {
  const sources = [
    import.meta.filename,
    ...globSync(`${SCRIPTS}/**/*`, { withFileTypes: true })
      .filter((entry) => entry.isFile())
      .map((entry) => join(entry.parentPath, entry.name))
      .sort(),
  ];
  const recipe = sources.map((file) => readFileSync(file, "utf8"));
  return join(await cached("guest", recipe, build), "guest.qcow2");
}

async function build(folder: string): Promise<void> {
  await needOpenSsh();
  await needPackages("The sandbox's guest", {
    cpio: "/usr/bin/cpio",
    curl: "/usr/bin/curl",
    e2fsprogs: "/sbin/mke2fs",
    mtools: "/usr/bin/mcopy",
    openssl: "/usr/bin/openssl",
    "qemu-utils": "/usr/bin/qemu-img",
    syslinux: "/usr/bin/syslinux",
    "syslinux-common": MBR,
    tzdata: "/usr/share/zoneinfo/Europe/Tallinn",
  });
  say("building the sandbox's guest");
  const work = join(folder, "work");
  const packages = await unpackPackages(join(work, "packages"));
  const partitions = await Promise.all([bootPartition(work, packages), rootPartition(work, packages)]);
  writeFileSync(join(work, "disk"), Buffer.concat([partitionTable(), ...partitions]));
  await execa("qemu-img", ["convert", "-O", "qcow2", join(work, "disk"), join(folder, "guest.qcow2")]);
  rmSync(work, { recursive: true });
}

async function unpackPackages(cwd: string): Promise<string> {
  mkdirSync(cwd, { recursive: true });
  await withApt(async () => {
    const { stdout } = await execa("apt-cache", ["depends", "linux-image-cloud-amd64"], { reject: false });
    const kernel = /linux-image-\d\S+/.exec(stdout)?.[0];
    if (!kernel) throw new Unavailable("The sandbox's guest is built from Debian's linux-image-cloud-amd64.");
    await execa("apt-get", ["download", kernel, "busybox-static", "ignition"], { cwd });
  });
  await Promise.all(
    globSync("*.deb", { cwd }).map((deb) => execa("dpkg-deb", ["-x", deb, deb.split("_")[0] ?? ""], { cwd })),
  );
  return cwd;
}

async function bootPartition(work: string, packages: string): Promise<Buffer> {
  const initramfs = join(work, "initramfs");
  for (const name of ["dev", "root"]) mkdirSync(join(initramfs, name), { recursive: true });
  cpSync(join(SCRIPTS, "init"), join(initramfs, "init"));
  cpSync(find(packages, "bin/busybox"), join(initramfs, "bin/busybox"));
  symlinkSync("busybox", join(initramfs, "bin/sh"));
  for (const [index, name] of MODULES.entries()) {
    const [module] = globSync(`${packages}/**/${name}.ko*`);
    if (module) cpSync(module, join(initramfs, "modules", `${10 + index}-${basename(module)}`));
  }
  const input = globSync("**/*", { cwd: initramfs }).sort().join("\n");
  const run = execa({ cwd: work });
  await execa("cpio", ["-o", "-H", "newc", "-O", "../initrd"], { cwd: initramfs, input });
  cpSync(find(packages, "boot/vmlinuz-*"), join(work, "linux"));
  const options = "initrd=initrd console=ttyS0 quiet mitigations=off cryptomgr.notests no_timer_check";
  writeFileSync(join(work, "syslinux.cfg"), `DEFAULT linux\nLABEL linux\nKERNEL linux\nAPPEND ${options}\n`);
  await run`mformat -C -i boot -T ${sectors(BOOT.sizeMiB)} -h 64 -s 32 -H ${sectors(BOOT.startMiB)} ::`;
  await run`mcopy -i boot linux initrd syslinux.cfg ::`;
  await run`syslinux --install boot`;
  return readFileSync(join(work, "boot"));
}

async function rootPartition(work: string, packages: string): Promise<Buffer> {
  const root = join(work, "root");
  const add = (from: string, to = from) =>
    cpSync(from, join(root, to), { dereference: true, recursive: true });
  for (const name of ["dev", "proc", "sys", "run", "tmp", "home/core", "var/log", "etc/NetworkManager"]) {
    mkdirSync(join(root, name), { recursive: true });
  }
  for (const [path, content] of Object.entries(FILES)) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), content);
  }
  add(SCRIPTS, "/");
  add("/usr/share/zoneinfo/Europe");

  const busybox = find(packages, "bin/busybox");
  const ignition = find(packages, "30ignition/ignition");
  add(busybox, "bin/busybox");
  add(ignition, "usr/bin/ignition");
  const programs = HOST_PROGRAMS.filter((program) => existsSync(program));
  const { stdout: linked } = await execa("ldd", [ignition, ...programs]);
  for (const file of new Set([...programs, ...(linked.match(/\/\S+(?= \(0x)/g) ?? [])])) add(file);
  const { stdout: applets } = await execa(busybox, ["--list"], { lines: true });
  for (const applet of applets) if (applet !== "busybox") symlinkSync("busybox", join(root, "bin", applet));
  // Ignition calls these, and has nothing for them to do here.
  for (const name of ["modprobe", "setfiles", "usermod"]) {
    writeFileSync(join(root, "usr/bin", name), "#!/bin/sh\n", { mode: 0o755 });
  }

  const run = execa({ cwd: work });
  await run`openssl req -x509 -newkey ed25519 -nodes -days 3650 -subj /CN=localhost -keyout root/etc/server.pem -out root/etc/server.pem`;
  writeFileSync(join(work, "ext4"), "");
  truncateSync(join(work, "ext4"), ROOT.sizeMiB * MIB);
  await run`/sbin/mke2fs -q -t ext4 -d root ext4`;
  return readFileSync(join(work, "ext4"));
}

function partitionTable(): Buffer {
  const head = Buffer.alloc(BOOT.startMiB * MIB);
  readFileSync(MBR).copy(head);
  for (const [index, { startMiB, sizeMiB, type }] of [BOOT, ROOT].entries()) {
    const entry = head.subarray(446 + 16 * index);
    entry.writeUInt8(index === 0 ? 0x80 : 0, 0);
    entry.writeUInt8(type, 4);
    entry.writeUInt32LE(sectors(startMiB), 8);
    entry.writeUInt32LE(sectors(sizeMiB), 12);
  }
  head.writeUInt16BE(0x55aa, 510);
  return head;
}

function sectors(mib: number): number {
  return (mib * MIB) / 512;
}

function find(packages: string, pattern: string): string {
  const [file] = globSync(`${packages}/**/${pattern}`);
  if (file) return file;
  throw new Unavailable(`This system's packages hold no ${pattern}, which the sandbox's guest needs.`);
}
