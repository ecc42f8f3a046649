import { hostname } from "node:os";
import { execa } from "execa";
import { describe, expect, it, onTestFinished } from "vitest";
import { isOwnStaleLock } from "../../../automation/watch/stale-lock.ts";

describe("a lock", () => {
  const run = { host: "pod-1", pid: 31, at: "2026-01-05T10:00:00.400Z" };
  const lockedBy = (...locks) =>
    [
      `the stack is currently locked by ${locks.length} lock(s). Either wait or cancel.`,
      ...locks.map(
        ({ host, pid, at }) => `  file:///state/a.json: created by ops@${host} (pid ${pid}) at ${at}`,
      ),
    ].join("\n");
  const own = { ...run, at: "2026-01-05T12:00:00+02:00" };

  it("is stale if an unfinished run of another pod took it", () => {
    expect(isOwnStaleLock(lockedBy(own), [run])).toBe(true);
  });

  it.each([
    ["another process", lockedBy({ ...own, pid: 32 })],
    ["another host", lockedBy({ ...own, host: "laptop" })],
    ["a later process with the same id", lockedBy({ ...own, at: "2026-01-05T11:00:00Z" })],
    ["an earlier process with the same id", lockedBy({ ...own, at: "2026-01-05T09:59:00Z" })],
    ["both the watcher and someone else", lockedBy(own, { ...own, pid: 32 })],
    ["Pulumi Cloud", "[409] Conflict: Another update is currently in progress."],
  ])("of %s is left alone", (_, error) => {
    expect(isOwnStaleLock(error, [run])).toBe(false);
  });

  it("is left alone while its Pulumi has outlived the watcher", async () => {
    const orphan = execa("sleep", ["600"], { detached: true, reject: false });
    onTestFinished(() => void orphan.kill());
    const local = { ...run, host: hostname(), pid: orphan.pid };
    expect(isOwnStaleLock(lockedBy(local), [local])).toBe(false);
    orphan.kill();
    await orphan;
    expect(isOwnStaleLock(lockedBy(local), [local])).toBe(true);
  });

  it("is stale although a restarted container has given its id to some other process", () => {
    const other = execa("sleep", ["600"], { reject: false });
    onTestFinished(() => void other.kill());
    const local = { ...run, host: hostname(), pid: other.pid };
    expect(isOwnStaleLock(lockedBy(local), [local])).toBe(true);
  });
});
