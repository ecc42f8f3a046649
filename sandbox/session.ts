// What the demo and the shell share: a sandbox that a person waits for, and may stop at any moment.
import { globSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { constants } from "node:os";
import { basename, join } from "node:path";
import { messageOf } from "../components/platform/errors.ts";
import { CHECKOUT, setting } from "../toolchain/cache.ts";
import { Sandbox } from "./sandbox.ts";
import { Site, until } from "./site.ts";

/** Runs `work` on a new site and exits with its code. However it ends, everything is stopped first. */
export async function withSite(work: (site: Site) => Promise<number>): Promise<never> {
  const site = new Site();
  let stopping: Promise<never> | undefined;
  const exit = (code: number) =>
    (stopping ??= site
      .stop()
      .catch(console.error)
      .then(() => process.exit(code)));
  const fail = (error: unknown) => {
    if (!stopping) console.error(`\n${messageOf(error)}`);
    return exit(1);
  };
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"] as const) {
    process.on(signal, () => {
      if (!stopping) console.error("\nStopping the sandbox.");
      void exit(128 + constants.signals[signal]);
    });
  }
  // As after `| head`.
  process.stdout.on("error", () => void exit(128 + constants.signals.SIGPIPE));
  process.on("uncaughtException", (error) => void fail(error));
  return work(site).then(exit, fail);
}

/** Starts a sandbox whose commands load quickly, and leave no process or temporary file when the site stops. */
export async function startSandbox(site: Site): Promise<Sandbox> {
  const sandbox = await Sandbox.start(site);
  site.signal.throwIfAborted();
  const stripTypesOnce = JSON.stringify(join(CHECKOUT, "toolchain/strip-types-once.cjs"));
  Object.assign(sandbox.project.env, {
    NODE_OPTIONS: `--require=${stripTypesOnce} --disable-warning=ExperimentalWarning`,
    NODE_COMPILE_CACHE: join(setting("SHIFTYARD_CACHE"), "node-compile-cache"),
    TMPDIR: site.folder("tmp"),
    SHIFTYARD_SANDBOX: site.dir,
  });
  site.defer(() => killAllWith(`SHIFTYARD_SANDBOX=${site.dir}`));
  return sandbox;
}

// Pulumi gives each provider a process group of its own, and a provider outlives a Pulumi that is killed. So
// nothing but the environment that they have inherited still tells whose they are.
async function killAllWith(variable: string): Promise<void> {
  const killSome = async () => {
    const found = await Promise.all(
      globSync("/proc/[0-9]*").map(async (folder) => {
        const environment = await readFile(join(folder, "environ"), "utf8").catch(() => "");
        return (
          environment.split("\0").includes(variable) && process.kill(Number(basename(folder)), "SIGKILL")
        );
      }),
    );
    return found.includes(true);
  };
  await until("the sandbox's commands to end", async () => !(await killSome()), 30);
}
