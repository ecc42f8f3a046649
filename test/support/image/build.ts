// Builds the project's Containerfile with buildah. No image registry is asked: its two base images are made here.
import { chmodSync, copyFileSync, readFileSync, realpathSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { execa } from "execa";
import { needPackages } from "../../../sandbox/system-packages.ts";
import { cached, say } from "../../../toolchain/cache.ts";
import { currentPulumi } from "../../../toolchain/pulumi.ts";
import { copyOfCheckout } from "../package.ts";

const NODE_HOME = dirname(dirname(realpathSync(process.execPath)));

/** What the official slim images leave out. */
const SLIM = ["doc", "info", "locale", "man"].map((name) => `--dpkgopt=path-exclude=/usr/share/${name}/*`);

const STAND_IN_ENV = [
  "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
  // conda-forge's Node looks for this file where it was installed, which a pod's user may not enter.
  "OPENSSL_CONF=/dev/null",
];

/** A minimal Debian 12 with the toolchain's Node and npm, and like the official image no certificate authority. */
async function nodeRoot() {
  const folder = await cached("node-image", [process.version, SLIM], async (draft) => {
    say("making a Debian root for the watcher's image, once");
    const root = join(draft, "root");
    // apt downloads as a user of its own.
    chmodSync(draft, 0o755);
    await execa("mmdebstrap", ["--mode=root", "--variant=apt", ...SLIM, "bookworm", root]);
    await execa("cp", ["-a", join(NODE_HOME, "bin"), join(NODE_HOME, "lib"), join(root, "usr/local")]);
    await execa("find", [join(root, "usr/local/lib"), "-name", "*.a", "-delete"]);
  });
  return join(folder, "root");
}

/** The image's root folder, and its config. Both last as long as the site. It needs root. */
export async function buildImage(site) {
  await needPackages("the watcher's image", {
    buildah: "/usr/bin/buildah",
    bubblewrap: "/usr/bin/bwrap",
    mmdebstrap: "/usr/bin/mmdebstrap",
  });
  const storage = [
    "--storage-driver=vfs",
    `--root=${site.folder("store")}`,
    `--runroot=${site.folder("run")}`,
  ];
  const env = { BUILDAH_ISOLATION: "chroot", TMPDIR: site.folder("tmp") };
  const buildah = async (...args) => (await execa("buildah", [...storage, ...args], { env })).stdout;

  const context = await copyOfCheckout(site);
  // As in a clone that was made with umask 077.
  await execa("chmod", ["-R", "go=", context]);
  const containerfile = readFileSync(join(context, "Containerfile"), "utf8");

  // A stand-in gets the very name that the Containerfile asks for.
  const standIn = async (arg, source, target) => {
    const container = await buildah("from", "scratch");
    const folder = join(await buildah("mount", container), target);
    await execa("mkdir", ["-p", folder]);
    await execa("cp", [...source, folder]);
    await buildah("config", ...STAND_IN_ENV.map((variable) => `--env=${variable}`), container);
    const [, name] = new RegExp(`^ARG ${arg}=(.*)`, "m").exec(containerfile);
    await buildah("commit", "--quiet", "--rm", container, name);
  };
  await standIn("NODE_IMAGE", ["-a", `${await nodeRoot()}/.`], "/");
  await standIn("PULUMI_IMAGE", ["-RL", `${await currentPulumi()}/.`], "/pulumi/bin");

  await buildah(
    "build",
    "--pull-never",
    "--layers=false",
    await npmSettings(site),
    "--tag=shiftyard",
    context,
  );
  const { config } = JSON.parse(await buildah("inspect", "--type=image", "shiftyard")).OCIv1;
  const root = await buildah("mount", await buildah("from", "--pull-never", "shiftyard"));
  return { root, config };
}

/** For a network with a mirror or an authority of its own. The build's npm reads these, and the image keeps none. */
async function npmSettings(site) {
  const folder = site.folder("npm");
  const { stdout: registry } = await execa("npm", ["config", "get", "registry"]);
  const authorities = process.env.NODE_EXTRA_CA_CERTS;
  if (authorities) copyFileSync(authorities, join(folder, "ca.pem"));
  const settings = [
    `registry=${registry}`,
    "audit=false",
    ...(authorities ? ["cafile=/usr/local/etc/ca.pem"] : []),
  ];
  writeFileSync(join(folder, "npmrc"), settings.join("\n"));
  return `--volume=${folder}:/usr/local/etc:ro`;
}
