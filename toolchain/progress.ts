// How far a compile is. It goes through a file, since the process that waits may not be the one that compiles.
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { say } from "./cache.ts";

const EVERY_MS = 15_000;

export function noteProgress(link: string, compiled: number, total: number): void {
  writeFileSync(`${link}.progress`, `${compiled} of ${total} packages`);
}

/** Says now and then how far the compile for a cache folder is, until `work` settles. */
export async function showingProgress<T>(what: string, link: string, work: Promise<T>): Promise<T> {
  const started = Date.now();
  const timer = setInterval(() => {
    const progress = existsSync(`${link}.progress`)
      ? readFileSync(`${link}.progress`, "utf8")
      : "downloading modules";
    say(`compiling ${what}: ${progress} (waited ${Math.round((Date.now() - started) / 1000)} s)`);
  }, EVERY_MS);
  return work.finally(() => clearInterval(timer));
}
