import { hostname } from "node:os";
import { describe, expect, it } from "vitest";
import { parseDuration, resyncSeconds } from "../../../automation/watch/resync.ts";
import { Schedule } from "../../../automation/watch/schedule.ts";
import { Sightings } from "../../../automation/watch/event-filter.ts";
import { isOwnStaleLock } from "../../../automation/watch/stale-lock.ts";
import { refuseOthers, subjectOf } from "../../../automation/watch/watched-stack.ts";
import { templatePropagationSchema } from "../../../components/template-propagation/config/schema.ts";
import { sampleTemplate, vmFrom } from "../../../sandbox/kubevirt/samples.ts";
import { until } from "../../../sandbox/site.ts";
import { useSite } from "../../support/site.ts";

const site = useSite();

describe("sightings", () => {
  const [web, db] = [sampleTemplate("web"), sampleTemplate("db")];
  const vm = vmFrom(web, "team-a/web-1");
  const marked = (object, marks) => ({ ...object, metadata: { ...object.metadata, ...marks } });

  function watching(config = {}) {
    const sightings = new Sightings(templatePropagationSchema.parse(config));
    sightings.templates("openshift", { type: "LISTED", objects: [web] });
    sightings.vms(undefined, { type: "LISTED", objects: [vm] });
    const reasons = (triggers) => triggers.map(({ reason }) => reason);
    return {
      template: (object, type = "MODIFIED") => reasons(sightings.templates("openshift", { type, object })),
      vm: (object, type = "MODIFIED") => reasons(sightings.vms(undefined, { type, object })),
      relist: (...objects) => reasons(sightings.templates("openshift", { type: "LISTED", objects })),
    };
  }

  it("tell a Template's creation, change and deletion, but not a new description", () => {
    const { template } = watching();
    expect(template(db, "ADDED")).toEqual(["Template openshift/db created"]);
    expect(template(marked(db, { annotations: { description: "new" } }))).toEqual([]);
    expect(template({ ...db, parameters: [] })).toEqual(["Template openshift/db changed"]);
    expect(template(db, "DELETED")).toEqual(["Template openshift/db deleted"]);
  });

  it("find in a new list only what has happened meanwhile", () => {
    const { relist } = watching();
    expect(relist(web)).toEqual([]);
    expect(relist(db)).toEqual(["Template openshift/web deleted", "Template openshift/db created"]);
  });

  it.each([
    ["holds no VM", {}, { ...db, objects: [] }],
    ["another stack applies", {}, marked(db, { annotations: { "shiftyard/applied-by": "a/b/c" } })],
    ["names leaves out", { names: ["web"] }, db],
    ["the selector leaves out", { selector: "tier=web" }, db],
  ])("ignore a Template that %s, and its VMs", (_, config, template) => {
    const seen = watching(config);
    expect([...seen.template(template, "ADDED"), ...seen.vm(vmFrom(db, "team-a/db-1"), "ADDED")]).toEqual([]);
  });

  it("tell a VM that is new, made again or unpinned, but not Shiftyard's own write", () => {
    const seen = watching();
    const annotations = { "shiftyard/base": "{}", "shiftyard/restart": "needed:1" };
    expect(seen.vm(marked(vm, { annotations }))).toEqual([]);
    expect(seen.vm(marked(vm, { uid: "another" }))).toHaveLength(1);
    expect(seen.vm(marked(vm, { uid: "another", annotations: { "shiftyard/keep": "" } }))).toHaveLength(1);
    expect(seen.vm(vmFrom(web, "team-a/web-2"), "ADDED")).toEqual(["VM team-a/web-2 follows openshift/web"]);
  });
});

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
    const orphan = site.spawn("orphan", ["sh", "-c", "sleep 600; :", "pulumi"]);
    const local = { ...run, host: hostname(), pid: orphan.process.pid };
    await until("it to count as running", () => !isOwnStaleLock(lockedBy(local), [local]));
    await orphan.stop();
    expect(isOwnStaleLock(lockedBy(local), [local])).toBe(true);
  });
});

describe("a watcher refuses", () => {
  const subject = (sections) => () => {
    const config = Object.entries(sections).map(([key, value]) => [
      `machines:${key}`,
      { value: JSON.stringify(value) },
    ]);
    return subjectOf("prod", "machines", Object.fromEntries(config));
  };

  it.each([
    [{ templatePropagation: {}, rhelWorkers: {} }, "Stack prod also enables rhelWorkers."],
    [{ templatePropagation: { files: ["app.yaml"] } }, "Stack prod sets templatePropagation.files."],
    [{ templatePropagation: { namespaces: [] } }, "nothing to watch"],
    [{ cluster: {} }, "Stack prod has no machines:templatePropagation"],
  ])("the config %j", (sections, message) => {
    expect(subject(sections)).toThrow(message);
  });

  it("a state that still holds another component, which a run would delete", () => {
    const urn =
      "urn:pulumi:prod::machines::shiftyard:index:BootstrapVm$pulumi-nodejs:dynamic/shiftyard:Domain::vm";
    expect(() => refuseOthers("prod", [urn])).toThrow("Stack prod also holds vm.");
  });
});
