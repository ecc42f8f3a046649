import { afterAll, beforeAll, expect, test, vi } from "vitest";
import {
  entriesFor,
  extendChangeRecord,
  readChangeRecord,
} from "../../../../components/template-propagation/rollout/change-record.ts";

const vmWith = (text) => ({ annotations: { "shiftyard/changes": text } });
const change = (path, more) => ({ id: path, outcome: "apply", path, from: "1", to: "2", ...more });
const extended = (metadata, ...changes) =>
  extendChangeRecord({ metadata }, { stack: "p/prod/t" }, entriesFor(changes))["shiftyard/changes"];
/** A VM whose annotations leave this many bytes for the record. */
const withRoom = (bytes) => ({
  annotations: { x: "x".repeat(256 * 1024 - 128 - "xshiftyard/changes".length - bytes) },
});
const entry = { time: "2026-03-07T20:00:01Z", stack: "p/prod/t", path: "a", from: "1", to: "2" };
const paths = (text) => readChangeRecord(vmWith(text)).map(({ path }) => path);

beforeAll(() => void vi.setSystemTime("2026-03-07T20:00:01.234Z"));
afterAll(() => void vi.useRealTimers());

test("each write adds its applied changes after the earlier ones", () => {
  const first = extended({}, change("a"), change("held", { outcome: "held" }));
  expect(JSON.parse(first)).toEqual({ format: 1, changes: [entry] });
  const second = extended(vmWith(first), change("b", { from: undefined }));
  expect(readChangeRecord(vmWith(second))).toEqual([entry, { ...entry, path: "b", from: undefined }]);
  expect(extended(vmWith(second))).toBeUndefined();
});

test("the record keeps the newest 20 changes, and drops a write's labels before its hardware", () => {
  const labels = Array.from({ length: 30 }, (_, n) => change(`metadata.labels.l${n}`));
  const kept = paths(extended({}, change("domain.cpu.cores"), ...labels));
  expect([kept.length, kept.at(-1), kept.at(-2)]).toEqual([20, "domain.cpu.cores", "metadata.labels.l29"]);
});

test("the record keeps within 4 KiB, and within the room that the VM has left", () => {
  const long = Array.from({ length: 20 }, (_, n) => change(`p${n}`, { to: "é".repeat(160) }));
  const text = extended({}, ...long);
  expect(Buffer.byteLength(text)).toBeLessThanOrEqual(4096);
  expect(paths(text).at(-1)).toBe("p19");
  expect(paths(extended(withRoom(150), change("a"), change("b")))).toEqual(["b"]);
  expect(extended(withRoom(10), change("a"))).toBeUndefined();
});

test.each([
  "",
  "{",
  "null",
  "[]",
  '{"format":1,"changes":7}',
  '{"format":1,"changes":[{"time":"soon"},null]}',
])("the damaged record %j reads as empty, and the next write replaces it", (text) => {
  expect(paths(text)).toEqual([]);
  expect(paths(extended(vmWith(text), change("a")))).toEqual(["a"]);
});

test("what an owner wrote into the record comes out as one bounded line", () => {
  const changes = [{ ...entry, path: "a\n\u001b[2Jb", to: "x".repeat(9000) }];
  const [{ path, to }] = readChangeRecord(vmWith(JSON.stringify({ format: 1, changes })));
  expect([path, to.length]).toEqual(["a [2Jb", 200]);
});

test("a record of a later format is not overwritten", () => {
  expect(extended(vmWith('{"format":2}'), change("a"))).toBeUndefined();
});
