import { globSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { Project } from "../sandbox/project.ts";
import type { Site } from "../sandbox/site.ts";

/** One line of the table that `npm run bench` prints. */
export interface Row {
  work: string;
  /** Both sides, and their ratio. */
  measured: string;
  /** A row without a goal has neither. */
  target?: string;
  holds?: boolean;
}

/** Ours beside another tool's time, with the highest ratio that meets the goal. */
export function compared(work: string, ours: number, [tool, theirs]: [string, number], goal?: number): Row {
  return {
    work,
    measured: `${seconds(ours)}; ${tool} ${seconds(theirs)}; ratio ${(ours / theirs).toFixed(2)}`,
    ...(goal && { target: `at most ${goal}`, holds: ours <= goal * theirs }),
  };
}

/** `SHIFTYARD_BENCH_SIZE` makes a benchmark smaller, for tuning. */
export function sizeOr(usual: number): number {
  return Number(process.env.SHIFTYARD_BENCH_SIZE ?? usual);
}

export const figure = (value: number): string => value.toLocaleString("en");

/** The default export of each benchmark. The site is stopped afterwards. */
export type Benchmark = (site: Site) => Promise<Row[]>;

/** Wall-clock seconds. */
export async function timed(work: () => Promise<unknown>): Promise<number> {
  const started = performance.now();
  await work();
  return (performance.now() - started) / 1000;
}

/** The time of `oc get ... -o json`, whose output is thrown away. */
export function ocGet(project: Project, kinds: string): Promise<number> {
  const options = { stdout: "ignore", all: false, reject: true } as const;
  return timed(() => project.start("oc", ["get", kinds, "-A", "-o", "json"], options));
}

/** The time of a `shiftyard` command. Its exit code 2 stands for changes, and is no failure. */
export function command(project: Project, ...args: string[]): Promise<number> {
  return timed(async () => {
    const { code, output } = await project.run("shiftyard", ...args);
    if (code !== 0 && code !== 2) throw new Error(output);
  });
}

/** The time of a call to `shiftyard/automation`, in a process that has imported it. */
export async function call(project: Project, name: string, options: object): Promise<number> {
  const script = join(import.meta.dirname, "call.ts");
  return Number((await project.must("node", script, name, JSON.stringify(options))).stdout);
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
