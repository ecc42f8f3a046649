// `npm run bench [NAME...]`: whole commands, side by side on one sandbox.
import { Site, Unavailable } from "../sandbox/site.ts";
import type { Benchmark, Row } from "./measure.ts";

const ALL = [
  "small-stack",
  "rollout",
  "running-vms",
  "restarts",
  "fleet",
  "first-look",
  "instancetypes",
  "rules",
  "watcher",
  "worker-pools",
  "rhel-workers",
  "bootstrap-vm",
];

const chosen = process.argv.length > 2 ? process.argv.slice(2) : ALL;
const unknown = chosen.find((name) => !ALL.includes(name));
if (unknown) {
  console.error(`There is no benchmark "${unknown}". Choose from: ${ALL.join(", ")}.`);
  process.exit(2);
}

const rows: Row[] = [];
for (const name of chosen) {
  console.error(`== ${name}`);
  const site = new Site();
  try {
    const { default: benchmark } = (await import(`./${name}.ts`)) as { default: Benchmark };
    rows.push(...(await benchmark(site)));
  } catch (error) {
    if (!(error instanceof Unavailable)) throw error;
    console.error(`skipped: ${error.message}`);
  } finally {
    await site.stop();
  }
}

console.log("| Work | Measured | Target | Holds |\n| --- | --- | --- | --- |");
for (const row of rows)
  console.log(`| ${row.work} | ${row.measured} | ${row.target} | ${row.holds ? "yes" : "NO"} |`);
