// `npm run bench [NAME...]`: whole commands, side by side on one sandbox.
import { Site, Unavailable } from "../sandbox/site.ts";
import type { Benchmark } from "./measure.ts";

const ALL = [
  "rollout",
  "fleet",
  "watcher",
  "restarts",
  "pool-preview",
  "small-stack",
  "first-look",
  "rules",
  "running-vms",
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

console.log("| Work | Measured | Goal | Holds |\n| --- | --- | --- | --- |");
for (const name of chosen) {
  console.error(`== ${name}`);
  const site = new Site();
  try {
    const { default: benchmark } = (await import(`./${name}.ts`)) as { default: Benchmark };
    for (const { work, measured, target = "", holds } of await benchmark(site))
      console.log(`| ${work} | ${measured} | ${target} | ${target && (holds ? "yes" : "NO")} |`);
  } catch (error) {
    if (!(error instanceof Unavailable)) throw error;
    console.error(`skipped: ${error.message}`);
  } finally {
    await site.stop();
  }
}
