import { globSync, readFileSync } from "node:fs";
import type { Project } from "../sandbox/project.ts";
import type { Site } from "../sandbox/site.ts";

/** One line of the table that `npm run bench` prints. */
export interface Row {
  work: string;
  /** Both sides, and their ratio. */
  measured: string;
  target: string;
  holds: boolean;
}

/** The default export of each benchmark. The site is stopped afterwards. */
export type Benchmark = (site: Site) => Promise<Row[]>;

/** Wall-clock seconds. */
export async function timed(work: () => Promise<unknown>): Promise<number> {
  const started = performance.now();
  await work();
  return (performance.now() - started) / 1000;
}

export function median(values: readonly number[]): number {
  return values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)] ?? NaN;
}

export function seconds(value: number): string {
  return `${value.toFixed(1)} s`;
}

/** The highest resident size that a process, or any of its descendants, has had. */
export function peakBytes(pid: number | string | undefined): number {
  try {
    const own = Number(/VmHWM:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1] ?? 0) * 1024;
    const children = globSync(`/proc/${pid}/task/*/children`).flatMap(
      (file) => readFileSync(file, "utf8").match(/\d+/g) ?? [],
    );
    return Math.max(own, ...children.map(peakBytes));
  } catch {
    // It has just ended.
    return 0;
  }
}

export const MIB = 2 ** 20;

/** The time of a preview, and the highest peak of resident memory among its processes. */
export async function idlePreview(project: Project): Promise<{ time: number; peak: number }> {
  const run = project.start("pulumi", ["preview", "--expect-no-changes"]);
  let peak = 0;
  const sampler = setInterval(() => (peak = Math.max(peak, peakBytes(run.pid))), 200);
  const time = await timed(() => run).finally(() => clearInterval(sampler));
  if ((await run).failed) throw new Error(String((await run).all));
  return { time, peak };
}
