import { readdirSync, readFileSync } from "node:fs";

/** Set by `npm run test:long`, which runs the fault tests again with more seeds. */
const SEED_COUNT = Number(process.env.SHIFTYARD_SEED_COUNT ?? 1);

/** The seeds of a fault test. SHIFTYARD_SEED repeats one. */
export const SEEDS = process.env.SHIFTYARD_SEED
  ? [Number(process.env.SHIFTYARD_SEED)]
  : Array.from({ length: SEED_COUNT }, (_, index) => index + 1);

/** Numbers in [0, 1) that the seed alone decides. */
export function seededRandom(seed) {
  let state = Math.imul(seed, 0x9e3779b9) || 1;
  return () => {
    state ^= state << 13;
    state ^= state >>> 17;
    state ^= state << 5;
    return (state >>> 0) / 2 ** 32;
  };
}

/** Ends a process and all its descendants with SIGKILL, as a dying CI runner does. */
export function killTree(pid) {
  const signal = (id, name) => {
    try {
      process.kill(id, name);
    } catch {
      // It has just ended by itself.
    }
  };
  const freeze = (id) => {
    signal(id, "SIGSTOP");
    return [id, ...childrenOf(id).flatMap(freeze)];
  };
  for (const id of freeze(pid)) signal(id, "SIGKILL");
}

/** Every process below this one, with its command line. */
export function descendantsOf(pid) {
  return childrenOf(pid).flatMap((child) => [
    { pid: child, command: commandOf(child) },
    ...descendantsOf(child),
  ]);
}

/** A process that has ended, and that nobody has waited for yet, has no command line. */
export const isRunning = (pid) => commandOf(pid) !== "";

function commandOf(pid) {
  try {
    return readFileSync(`/proc/${pid}/cmdline`, "utf8").replaceAll("\0", " ");
  } catch {
    return "";
  }
}

function childrenOf(pid) {
  return readdirSync("/proc")
    .filter((entry) => /^\d+$/.test(entry))
    .filter((entry) => {
      try {
        return readFileSync(`/proc/${entry}/status`, "utf8").includes(`\nPPid:\t${pid}\n`);
      } catch {
        return false;
      }
    })
    .map(Number);
}
