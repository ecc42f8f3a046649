// Shiftyard as a package, installed into a project of a user's own.
import { cpSync, existsSync, readdirSync, rmSync, symlinkSync } from "node:fs";
import { delimiter, join } from "node:path";
import { execa } from "execa";
import lock from "../../package-lock.json";
import { CHECKOUT } from "../../toolchain/cache.ts";

export const locked = (name) => `${name}@${lock.packages[`node_modules/${name}`].version}`;

/** What `pulumi new typescript` sets up: CommonJS, compiled and checked by ts-node. */
export const COMMONJS = {
  runtime: "nodejs",
  compilerOptions: { target: "es2020", module: "commonjs", moduleResolution: "node" },
  typescript: "typescript@5",
};

/** The working tree, without the files that git ignores. */
export async function copyOfCheckout(site) {
  const source = site.folder("source");
  const { stdout } = await execa("git", ["ls-files", "--cached", "--others", "--exclude-standard"], {
    cwd: CHECKOUT,
  });
  for (const file of stdout.split("\n").filter((path) => existsSync(join(CHECKOUT, path)))) {
    cpSync(join(CHECKOUT, file), join(source, file), { verbatimSymlinks: true });
  }
  return source;
}

/** The working tree as a git repository of its own, and the tarball that `npm pack` makes of it. */
export async function pack(site) {
  const source = await copyOfCheckout(site);
  const git = (...args) => execa("git", args, { cwd: source });
  const author = ["user.name=test", "user.email=test@example.com", "commit.gpgsign=false"];
  await git("init", "--quiet");
  await git("add", ".");
  await git(...author.flatMap((setting) => ["-c", setting]), "commit", "--quiet", "--message=all");
  symlinkSync(join(CHECKOUT, "node_modules"), join(source, "node_modules"));
  const folder = site.folder("tarball");
  await execa("npm", ["pack", "--pack-destination", folder], { cwd: source });
  return { source, tarball: join(folder, readdirSync(folder)[0]) };
}

/** Makes a sandbox project into a user's own, which has Shiftyard from `spec` and knows nothing of the checkout. */
export async function install(project, spec, { manifest, runtime, compilerOptions, typescript }) {
  rmSync(join(project.dir, "node_modules"), { recursive: true });
  delete project.env.NODE_OPTIONS;
  project.write("package.json", JSON.stringify({ name: "mine", main: "index.ts", ...manifest }));
  project.write(
    "tsconfig.json",
    JSON.stringify({
      compilerOptions: { strict: true, skipLibCheck: true, ...compilerOptions },
      include: ["*.ts"],
    }),
  );
  project.write("Pulumi.yaml", JSON.stringify({ name: "mine", runtime, stackConfigDir: "stacks" }));
  const packages = [
    spec,
    typescript,
    ...["@pulumi/pulumi", "@pulumi/kubernetes", "@pulumi/command", "@types/node"].map(locked),
  ];
  await execa("npm", ["install", "--prefer-offline", "--no-audit", "--no-fund", ...packages], {
    cwd: project.dir,
  });
  project.env.PATH = `${join(project.dir, "node_modules/.bin")}${delimiter}${project.env.PATH}`;
}

export const IMPORTS = `import { BootstrapVm, LibvirtCluster, RhelWorkers, TemplatePropagation, TemplateWatcher, WorkerPools } from "shiftyard";
import type { LibvirtClusterArgs, WorkerPoolsArgs } from "shiftyard";
import { explain, plan, status } from "shiftyard/automation";
import program from "shiftyard/program";
import { mockCluster } from "shiftyard/testing";
export const kinds: string = [BootstrapVm, LibvirtCluster, RhelWorkers, TemplateWatcher, WorkerPools, explain, plan, status, program, mockCluster].map((each) => typeof each).join();
export const { templates } = new TemplatePropagation("fleet", { allow: ["firmware"] });
// @ts-expect-error The args have real types.
const wrong = (): unknown => new TemplatePropagation("never", { allow: ["everything"] });
const pools: WorkerPoolsArgs = { pools: { gpu: { instanceType: "g6.xlarge", autoscale: { min: 0, max: 4 } } } };
// @ts-expect-error A count is a number.
const workers: LibvirtClusterArgs["workers"] = { count: "two" };
`;
