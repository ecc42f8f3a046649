import { constants } from "node:os";
import { messageOf } from "../components/platform/errors.ts";
import { ensureKubernetesPlugin } from "../toolchain/pulumi.ts";
import { Site } from "./site.ts";

/** Runs `work` on a new site and exits with its code. However it ends, everything is stopped first. */
export async function withSite(work: (site: Site) => Promise<number>): Promise<never> {
  const site = new Site();
  let stopping: Promise<never> | undefined;
  const exit = (code: number) => (stopping ??= site.stop().then(() => process.exit(code)));
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"] as const) {
    process.on(signal, () => void exit(128 + constants.signals[signal]));
  }
  return exit(
    await work(site).catch((error: unknown) => {
      if (!stopping) console.error(`\n${messageOf(error)}`);
      return 1;
    }),
  );
}

/** Waits for the Kubernetes plugin. If the site stops first, its compile has ended before the site is gone. */
export function waitForKubernetesPlugin(site: Site): Promise<void> {
  const compiling = ensureKubernetesPlugin(site.signal);
  site.defer(() => compiling.catch(() => undefined));
  return compiling;
}
