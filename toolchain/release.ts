// Pulumi's official release. Whether it can be had decides which Pulumi a machine keeps.
import { createHash } from "node:crypto";
import { renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { run, say } from "./cache.ts";
import { PULUMI_RELEASE } from "./pins.ts";

const RELEASES = "https://github.com/pulumi/pulumi/releases/download";
const ATTEMPTS = 3;
const PATIENCE = { pauseMs: 1000, checksumsMs: 30_000, archiveMs: 30 * 60_000 };

interface Failure {
  reason: string;
  /** The server was slow or in trouble, which says nothing about whether this machine may reach it. */
  isPassing: boolean;
}

/** False only if every attempt is refused. A timeout is an error, and so is a wrong checksum. */
export async function downloadRelease(
  folder: string,
  releases = RELEASES,
  patience = PATIENCE,
): Promise<boolean> {
  const archive = `pulumi-v${PULUMI_RELEASE}-${process.platform}-${process.arch}.tar.gz`;
  const get = async (name: string, timeoutMs: number) => {
    const failures: Failure[] = [];
    while (failures.length < ATTEMPTS) {
      if (failures.length > 0) await sleep(patience.pauseMs);
      const result = await attempt(`${releases}/v${PULUMI_RELEASE}/${name}`, timeoutMs);
      if (Buffer.isBuffer(result)) return result;
      failures.push(result);
    }
    return failures.reduce((worst, failure) => (worst.isPassing ? worst : failure));
  };
  const giveUp = ({ reason }: Failure) =>
    new Error(
      `Pulumi ${PULUMI_RELEASE} cannot be downloaded now (${reason}). Run this again, or set SHIFTYARD_OFFLINE=1 for an older Pulumi from package registries.`,
    );

  const checksums = await get(`pulumi-${PULUMI_RELEASE}-checksums.txt`, patience.checksumsMs);
  if (!Buffer.isBuffer(checksums)) {
    if (checksums.isPassing) throw giveUp(checksums);
    say(`Pulumi's releases are out of reach (${checksums.reason}), so an older one comes from registries`);
    return false;
  }
  say(`downloading Pulumi ${PULUMI_RELEASE}`);
  const bytes = await get(archive, patience.archiveMs);
  if (!Buffer.isBuffer(bytes)) throw giveUp(bytes);
  const sha256 = createHash("sha256").update(bytes).digest("hex");
  const lines = checksums.toString().split("\n");
  if (!lines.some((line) => line.startsWith(sha256) && line.trim().endsWith(archive)))
    throw new Error(`${archive} does not match its published checksum.`);
  writeFileSync(join(folder, archive), bytes);
  await run("tar", ["-xzf", archive], { cwd: folder });
  rmSync(join(folder, archive));
  renameSync(join(folder, "pulumi"), join(folder, "bin"));
  return true;
}

async function attempt(url: string, timeoutMs: number): Promise<Buffer | Failure> {
  const signal = AbortSignal.timeout(timeoutMs);
  try {
    const response = await fetch(url, { signal });
    if (response.ok) return Buffer.from(await response.arrayBuffer());
    await response.body?.cancel();
    const { status } = response;
    return { reason: `HTTP status ${status}`, isPassing: status === 408 || status === 429 || status >= 500 };
  } catch (error) {
    const { message, cause } = error as Error & { cause?: NodeJS.ErrnoException };
    const isTimeout = signal.aborted || /TIMEDOUT|TIMEOUT/.test(cause?.code ?? "");
    return { reason: isTimeout ? "no answer in time" : (cause?.code ?? message), isPassing: isTimeout };
  }
}
