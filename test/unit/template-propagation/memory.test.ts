import { expect, test } from "vitest";
import { fold } from "../../../components/template-propagation/plan/memory.ts";
import { pack, unpack } from "../../../components/template-propagation/plan/packing.ts";
import saved from "../../fixtures/format-3/template-memory.json";

const cluster = { server: "https://a.invalid", uid: "1" };
const after = (...runs) =>
  unpack(runs.reduce((kept, seen) => fold(kept, { cluster, templates: pack(seen) }), undefined).templates);

test("a Template's versions outlast the runs in which it is absent", () => {
  expect(after({ "a/t": [["v1"]] }, {}, {}, { "a/t": [["v2"]] })).toEqual({ "a/t": [["v1"], ["v2"]] });
});

test("of too many absent Templates, the longest absent are forgotten", () => {
  const many = Object.fromEntries(Array.from({ length: 500 }, (_, index) => [`a/t${index}`, [["v1"]]]));
  expect(after({ "a/first": [["v1"]] }, many, {})).toEqual(many);
});

test("a stored memory of format 3 knows which of the Templates in files are its own", () => {
  const { kept } = saved.outputs;
  const files = ["team-a/app", "team-a/other"];
  expect(kept.files).toEqual(["team-a/app"]);
  expect(fold(kept, { ...kept, files, contested: files })).toEqual(kept);
});

test("a memory of an earlier release takes the Templates in its files as its own", () => {
  const [earlier, files] = [{ cluster, templates: pack({}) }, ["team-a/app"]];
  expect(fold(earlier, { ...earlier, files, contested: files }).files).toEqual(files);
  expect(fold(earlier, { ...earlier, files: [] })).toEqual(earlier);
});
