import { describe, expect, it } from "vitest";
import { parseDuration, resyncSeconds } from "../../../automation/watch/resync.ts";
import { Schedule } from "../../../automation/watch/schedule.ts";

describe("the schedule", () => {
  const [edit, newVm] = ["template", "vm"].map((cause) => ({ cause, reason: cause }));

  it("waits for a burst to end, but not for ever", () => {
    const schedule = new Schedule();
    for (const now of [0, 500]) schedule.add(edit, now);
    expect(schedule.next(Infinity).settled).toBe(1250);
    for (let now = 1000; now < 60_000; now += 500) schedule.add(edit, now);
    expect(schedule.next(Infinity).settled).toBe(10_000);
    expect(schedule.take()).toEqual([edit]);
    expect(schedule.next(Infinity).begin).toBe(Infinity);
  });

  it("backs off up to five minutes, which an edit cuts short and a new VM does not", () => {
    const schedule = new Schedule();
    const pauses = Array.from(
      { length: 10 },
      () => (schedule.ended(false, 0), schedule.next(1).begin / 1000),
    );
    expect(pauses).toEqual([2, 4, 8, 16, 32, 64, 128, 256, 300, 300]);
    schedule.add(newVm, 10);
    expect(schedule.next(1).begin).toBe(300_000);
    schedule.add(edit, 20);
    expect(schedule.next(1).settled).toBe(770);
  });

  it("reads Go durations, and nothing else", () => {
    expect(["0", "0s", "1h30m", "1.5m", "500ms"].map(parseDuration)).toEqual([0, 0, 5400, 90, 0.5]);
    expect(["", "30", "-5s", "1d", "5s ", "x5s"].map(parseDuration).filter((n) => n !== undefined)).toEqual(
      [],
    );
  });

  it.each([
    [[], 600, 600],
    [[30, undefined], 600, 30],
    [[3600], 600, 3600],
    [[0, undefined], 600, 600],
    [[0, 0], 600, Infinity],
    [[undefined], 0, Infinity],
    [[0.001], 600, 5],
  ])("resyncs periods %j with a default of %d every %d s", (periods, fallback, seconds) => {
    expect(resyncSeconds(periods, fallback)).toBe(seconds);
  });
});
