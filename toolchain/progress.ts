// How far a long job is. A compile's progress goes through a file, since the process that waits may not be the one
// that compiles.
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { say } from "./cache.ts";

/** Off a terminal, each report is a line that stays. */
const LINE_EVERY_MS = 180_000;
const CLEAR_LINE = "\r\x1b[K";

const canRedraw = () => process.stderr.isTTY && process.env.TERM !== "dumb";

export function noteProgress(link: string, compiled: number, total: number): void {
  writeFileSync(`${link}.progress`, `${compiled} of ${total} packages`);
}

/** Says how far the compile for a cache folder is, until `work` settles. */
export async function showingProgress<T>(what: string, link: string, work: Promise<T>): Promise<T> {
  const file = `${link}.progress`;
  const status = () =>
    `compiling ${what}: ${existsSync(file) ? readFileSync(file, "utf8") : "downloading modules"}`;
  if (canRedraw()) return showingStatus(status, work);
  const timer = setInterval(() => say(status()), LINE_EVERY_MS);
  return work.finally(() => clearInterval(timer));
}

/** On a terminal, keeps one line up to date with the seconds and `status`, and removes it when `work` settles. */
export async function showingStatus<T>(status: () => string, work: Promise<T>): Promise<T> {
  if (!canRedraw()) return work;
  const started = Date.now();
  const timer = setInterval(() => {
    const line = `  ${Math.round((Date.now() - started) / 1000)} s  ${status()}`;
    process.stderr.write(CLEAR_LINE + line.slice(0, process.stderr.columns - 1));
  }, 1000);
  return work.finally(() => {
    clearInterval(timer);
    process.stderr.write(CLEAR_LINE);
  });
}
