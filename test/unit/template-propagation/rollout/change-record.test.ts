import { expect, test } from "vitest";
import {
  extendChangeRecord,
  readChangeRecord,
} from "../../../../components/template-propagation/rollout/change-record.ts";

const vmWith = (text) => ({ annotations: { "shiftyard/changes": text } });
const change = (path, more) => ({ id: path, outcome: "apply", path, from: "1", to: "2", ...more });
const write = (...changes) => ({ time: new Date("2026-03-07T20:00:01.234Z"), stack: "p/prod/t", changes });
const entry = { time: "2026-03-07T20:00:01Z", stack: "p/prod/t", path: "a", from: "1", to: "2" };
const paths = (text) => readChangeRecord(vmWith(text)).map(({ path }) => path);

test("each write adds its applied changes after the earlier ones", () => {
  const first = extendChangeRecord({}, write(change("a"), change("held", { outcome: "held" })));
  expect(JSON.parse(first)).toEqual({ format: 1, changes: [entry] });
  const second = extendChangeRecord(vmWith(first), write(change("b", { from: undefined })));
  expect(readChangeRecord(vmWith(second))).toEqual([entry, { ...entry, path: "b", from: undefined }]);
  expect(extendChangeRecord(vmWith(second), write())).toBeUndefined();
});

test("the record keeps the newest 20 changes, and drops a write's labels before its hardware", () => {
  const labels = Array.from({ length: 30 }, (_, n) => change(`metadata.labels.l${n}`));
  const kept = paths(extendChangeRecord({}, write(change("domain.cpu.cores"), ...labels)));
  expect([kept.length, kept.at(-1), kept.at(-2)]).toEqual([20, "domain.cpu.cores", "metadata.labels.l29"]);
});

test("the record keeps within 4 KiB, and within the room that the VM has left", () => {
  const long = Array.from({ length: 20 }, (_, n) => change(`p${n}`, { to: "é".repeat(160) }));
  const text = extendChangeRecord({}, write(...long), 100_000);
  expect(Buffer.byteLength(text)).toBeLessThanOrEqual(4096);
  expect(paths(text).at(-1)).toBe("p19");
  expect(paths(extendChangeRecord({}, write(change("a"), change("b")), 150))).toEqual(["b"]);
  expect(extendChangeRecord({}, write(change("a")), 10)).toBeUndefined();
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
  expect(paths(extendChangeRecord(vmWith(text), write(change("a"))))).toEqual(["a"]);
});

test("what an owner wrote into the record comes out as one bounded line", () => {
  const changes = [{ ...entry, path: "a\n\u001b[2Jb", to: "x".repeat(9000) }];
  const [{ path, to }] = readChangeRecord(vmWith(JSON.stringify({ format: 1, changes })));
  expect([path, to.length]).toEqual(["a [2Jb", 200]);
});

test("a record of a later format is not overwritten", () => {
  expect(extendChangeRecord(vmWith('{"format":2}'), write(change("a")))).toBeUndefined();
});
