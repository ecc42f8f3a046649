// What `run` does when something is missing. Its argument names the essentials, or one tool.
import { copyFileSync, existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { cachedPath, CHECKOUT, exclusively, pointLink, run, say, setting } from "./cache.ts";
import { condaTools } from "./conda.ts";
import { currentPulumi, ensureKubernetesPlugin, installPulumi, kubernetesPluginFolder } from "./pulumi.ts";

async function installPackages(): Promise<void> {
  const lock = join(CHECKOUT, "package-lock.json");
  const stamp = join(CHECKOUT, "node_modules/.installed-lock");
  await exclusively(`${cachedPath("npm", CHECKOUT)}.lock`, async () => {
    if (existsSync(stamp) && readFileSync(stamp).equals(readFileSync(lock))) return;
    say("installing npm packages");
    await run("npm", ["ci", "--ignore-scripts", "--include=dev", "--no-audit", "--no-fund"], {
      cwd: CHECKOUT,
    });
    copyFileSync(lock, stamp);
  });
}

async function installEssentials(): Promise<void> {
  const cache = setting("SHIFTYARD_CACHE");
  const [pulumi] = await Promise.all([installPulumi(), installPackages()]);
  pointLink(join(cache, "pulumi"), pulumi);
  pointLink(join(cache, "kubernetes-plugin"), kubernetesPluginFolder());
  copyFileSync(join(import.meta.dirname, "pins.ts"), join(cache, "pins"));
}

function untilSignal(): AbortSignal {
  const stop = new AbortController();
  for (const name of ["SIGINT", "SIGTERM", "SIGHUP"]) {
    process.on(name, () => stop.abort(new Error(`stopped by ${name}. The next run goes on from here.`)));
  }
  return stop.signal;
}

try {
  const [tool] = process.argv.slice(2);
  if (tool === "kubernetes-plugin") await ensureKubernetesPlugin(untilSignal());
  else if (tool === "current-pulumi") console.log(await currentPulumi(untilSignal()));
  else if (tool === "linters") console.log(await condaTools("linters"));
  else if (tool === "packages") await installPackages();
  else await installEssentials();
} catch (error) {
  say((error as Error).message);
  process.exitCode = 1;
}
