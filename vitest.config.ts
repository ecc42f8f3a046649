import { tmpdir } from "node:os";
import { join } from "node:path";
import { configDefaults, defineConfig } from "vitest/config";
import Sequencer from "./test/support/sequencer.ts";

const MINUTE = 60_000;

// Saves a third of the time that each program and provider takes to load Pulumi's SDK.
const NODE_COMPILE_CACHE = join(tmpdir(), "node-compile-cache");

const STRIP_TYPES_ONCE = join(import.meta.dirname, "toolchain/strip-types-once.cjs");
const OPTIMIZE_LATE = join(import.meta.dirname, "test/support/optimize-late.cjs");
const SANDBOX_NODE_OPTIONS = [
  ...[OPTIMIZE_LATE, STRIP_TYPES_ONCE].map((file) => `--require=${JSON.stringify(file)}`),
  "--disable-warning=ExperimentalWarning",
].join(" ");
const execArgv = ["--require", OPTIMIZE_LATE];

// The API server, etcd and Pulumi are Go programs. With a larger heap they spend a quarter less CPU on starting.
const GOGC = "400";

const SCENARIOS = "test/scenarios/**/*.test.ts";
const E2E = "test/e2e/**/*.test.ts";

/** A worker keeps its modules and its API server from one file to the next. */
const SHARED_WORKERS = { isolate: false, setupFiles: "test/support/restore-process.ts" };

const withServers = (name: string, include: string[], { env = {}, ...options } = {}) => ({
  test: {
    name,
    include,
    env: { NODE_COMPILE_CACHE, SANDBOX_NODE_OPTIONS, GOGC, ...env },
    execArgv,
    testTimeout: 10 * MINUTE,
    // A first run may have to compile the Kubernetes plugin.
    hookTimeout: 45 * MINUTE,
    ...options,
  },
});

export default defineConfig({
  test: {
    // Tests mostly wait for other processes, so it takes four of them to fill two cores.
    maxWorkers: 4,
    sequence: { sequencer: Sequencer },
    fsModuleCache: true,
    reporters: [...configDefaults.reporters, "./test/support/skips-reporter.ts"],
    projects: [
      {
        test: {
          name: "unit",
          include: ["test/unit/**/*.test.ts"],
          isolate: false,
          unstubEnvs: true,
          execArgv,
          globalSetup: "test/support/install-openssh.ts",
          testTimeout: MINUTE,
          hookTimeout: MINUTE,
        },
      },
      withServers("scenarios", [SCENARIOS], SHARED_WORKERS),
      withServers("e2e", [E2E], SHARED_WORKERS),
      // For `npm test`. No worker outlives its project, so the two share API servers only as one.
      withServers("servers", [SCENARIOS, E2E], SHARED_WORKERS),
      withServers("long", [
        "test/long/**/*.test.ts",
        "!**/*faults.test.ts",
        "!test/long/libvirt-cluster/lifecycle.test.ts",
      ]),
      withServers("long-faults", ["test/long/**/*faults.test.ts"], { env: { SHIFTYARD_SEED_COUNT: "3" } }),
      withServers(
        "long-machine-api",
        [
          "test/scenarios/{machine-api,rhel-workers,worker-pools}/*.test.ts",
          "test/long/worker-pools/{kills,updates}.test.ts",
          "test/long/machine-api/*.test.ts",
          "test/long/rhel-workers/{up,wait-faults}.test.ts",
        ],
        {
          env: { SHIFTYARD_MACHINE_API: "real" },
        },
      ),
      withServers("long-properties", ["test/unit/**/*properties.test.ts"], { env: { SHIFTYARD_SOAK: "1" } }),
      // Each component's lifecycle, and the CI commands. The demo boots a libvirt cluster on the older Pulumi.
      withServers("pulumi-current", [
        "test/{e2e,long}/*/lifecycle.test.ts",
        "test/long/**/*signals.test.ts",
        "test/long/libvirt/deletions.test.ts",
        "test/long/{other-cluster,automation/ci-workflow,bootstrap-vm/secrets}.test.ts",
        "test/long/{template-propagation,worker-pools}/{engine,losses}.test.ts",
        "test/long/{rhel-workers/secrets,worker-pools/replace-provider}.test.ts",
      ]),
    ],
  },
});
