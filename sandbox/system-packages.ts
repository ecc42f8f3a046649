import { existsSync } from "node:fs";
import { join } from "node:path";
import { exclusively, run, say, setting } from "../toolchain/cache.ts";
import { Unavailable } from "./site.ts";

/**
 * Makes sure that some files exist, given as `{ debianPackage: file }`. Packages are installed only as root
 * on Debian or Ubuntu; elsewhere the error says what to install.
 */
export async function needPackages(purpose: string, files: Record<string, string>): Promise<void> {
  const missing = () => Object.keys(files).filter((name) => !existsSync(files[name] ?? ""));
  if (missing().length === 0) return;
  if (process.getuid?.() !== 0 || !existsSync("/etc/debian_version")) {
    throw new Unavailable(`${purpose} needs these packages (Debian's names): ${missing().join(" ")}`);
  }
  await withApt(async () => {
    if (missing().length === 0) return;
    for (const names = missing(); names.length > 0;) say(`installing ${names.splice(0, 4).join(" ")}`);
    const env = { DEBIAN_FRONTEND: "noninteractive" };
    await run(
      "apt-get",
      ["install", "-y", "--no-install-recommends", "-o", "DPkg::Lock::Timeout=600", ...missing()],
      { env },
    );
  });
}

let listed: Promise<unknown> | undefined;

/** Runs `work` with fresh package lists, while no other sandbox uses apt. */
export function withApt<T>(work: () => Promise<T>): Promise<T> {
  return exclusively(join(setting("SHIFTYARD_CACHE"), "apt.lock"), async () => {
    if (process.getuid?.() === 0) await (listed ??= run("apt-get", ["update"]));
    return work();
  });
}
