import { Cluster } from "../../sandbox/cluster.ts";
import { Site } from "../../sandbox/site.ts";

/** Holds this worker's servers, which outlive a test file. */
let servers;
const idle = [];

function workerSite() {
  if (servers) return servers;
  servers = new Site();
  // Vitest ends a worker with SIGTERM, and gives it too little time for `stop`.
  process.once("exit", () => servers.abandon());
  for (const signal of ["SIGTERM", "SIGINT"]) process.once(signal, () => process.exit());
  return servers;
}

/**
 * An empty cluster that is the caller's alone until `site` stops. It is then emptied for the next test file of
 * this worker, which costs far less than starting an API server.
 */
export async function borrowCluster(site) {
  const cluster = idle.pop() ?? (await Cluster.start(workerSite(), { frugal: true }));
  site.defer(async () => {
    await cluster.reset();
    idle.push(cluster);
  });
  return cluster;
}
