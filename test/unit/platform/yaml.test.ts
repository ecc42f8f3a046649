import { truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { Parser } from "yaml";
import { parseDocuments, readDocuments } from "../../../components/platform/yaml.ts";
import { useSite } from "../../support/site.ts";

const site = useSite();
const file = join(site.dir, "input.yaml");
const read = (bytes) => (writeFileSync(file, bytes), readDocuments(file, "key"));
const TEXT = "# a comment\n---\nname: é\nscript: |\n  one\n  two\n---\n---\nb: 1\n...\n";

test.each([
  ["LF", Buffer.from(TEXT)],
  ["CRLF", Buffer.from(TEXT.replaceAll("\n", "\r\n"))],
  ["CR", Buffer.from(TEXT.replaceAll("\n", "\r"))],
  ["a byte order mark", Buffer.from(`\uFEFF${TEXT}`)],
  ["UTF-16", Buffer.from(`\uFEFF${TEXT.replaceAll("\n", "\r\n")}`, "utf16le")],
  ["big-endian UTF-16", Buffer.from(`\uFEFF${TEXT}`, "utf16le").swap16()],
])("reads several documents with %s", (_form, bytes) => {
  expect(read(bytes)).toEqual([{ name: "é", script: "one\ntwo\n" }, { b: 1 }]);
});

test("reads scalars as oc does", () => {
  const text =
    "a: yes\nb: off\nmode: 0644\nmac: 52:54:00:12:34:56\nday: 2026-01-02\nq: 'no'\nm: {<<: {x: 1}}";
  expect(parseDocuments(text, "t")).toEqual([
    { a: true, b: false, mode: 420, mac: "52:54:00:12:34:56", day: "2026-01-02", q: "no", m: { x: 1 } },
  ]);
});

test("a syntax error gives its line, and quotes none of the text", () => {
  expect(() => read("a: 1\ntoken: marker: x\n")).toThrow(
    /^key: .*input\.yaml, line 2, column \d+: not valid YAML\. (?!.*marker)/,
  );
});

test.each(["kubernetes", "text"])("quotes and brackets may continue at any indentation: %s", (dialect) => {
  const text = 'a:\n  b: "one\n  two"\n  c: [x,\nz]\n  d: e\n';
  expect(parseDocuments(text, "t", dialect)).toEqual([{ a: { b: "one two", c: ["x", "z"], d: "e" } }]);
});

test.each([
  ['a: 1\nb: "open\nc: 2\nd: "text"\n', "The quote that opens on line 2 is not closed"],
  ["a: 1\nb: 'open\nc: 2\n", "The quote that opens on line 2 is not closed"],
  ['a: "open\n---\nb: "text"\n', "line 1, "],
  ['a: "one\ntwo"\nb: 1\nb: 2\n', "line 4, column 1: not valid YAML. Map keys must be unique"],
  ['a: "one\n\\q"\n', "line 2, column 1: not valid YAML. Invalid escape"],
])("names the real cause in %j", (text, cause) => {
  expect(() => parseDocuments(text, "t")).toThrow(cause);
});

test("names what was pasted along from a web page", () => {
  expect(() => read("```yaml\na: 1\n```\n")).toThrow("Remove the Markdown fence");
  expect(() => read("a:\u00a01\nb: 2\n")).toThrow("non-breaking space");
});

test("refuses other encodings, and what is past a limit", () => {
  const levels = Array.from({ length: 9 }, (_, n) => `l${n + 1}: &l${n + 1} [${Array(9).fill(`*l${n}`)}]`);
  expect(() => read(["l0: &l0 x", ...levels].join("\n"))).toThrow("limit of 10000 YAML aliases");
  expect(() => read(`${"[".repeat(10_000)}${"]".repeat(10_000)}`)).toThrow("limit of 64 levels");
  expect(() => read(`a: ${"[".repeat(10_000)}${"]".repeat(10_000)}`)).toThrow("limit of 64 levels");
  expect(() => read("a: &a [*a]")).toThrow("limit of");
  expect(() => read(Buffer.from("a: caf\xe9", "latin1"))).toThrow("is not UTF-8 text");
  truncateSync(file, 33 * 2 ** 20);
  expect(() => readDocuments(file, "key")).toThrow("larger than the limit of 32 MiB");
});

test.each([
  ["lists", "["],
  ["maps", "{a: "],
  ["block lists", "- "],
  ["complex keys", "? "],
])("refuses megabytes of nested %s before it builds them", (_kind, opening) => {
  const next = vi.spyOn(Parser.prototype, "next");
  onTestFinished(() => next.mockRestore());
  expect(() => parseDocuments(opening.repeat(1_000_000), "t")).toThrow("limit of 64 levels");
  expect(next.mock.calls.length).toBeLessThan(1000);
});

test.each(["kubernetes", "text"])("takes 64 levels and refuses 65: %s", (dialect) => {
  const nested = (levels) => `${"- ".repeat(levels - 2)}a: [b]`;
  expect(parseDocuments(nested(64), "t", dialect)).toHaveLength(1);
  expect(() => parseDocuments(nested(65), "t", dialect)).toThrow("limit of 64 levels");
});

test("finds a repeated key among 40,000, and in a nested or flow map", () => {
  const keys = Array.from({ length: 40_000 }, (_, index) => `key${index}: 1\n`).join("");
  expect(() => parseDocuments(`${keys}key7: 2\n`, "t")).toThrow(
    "line 40001, column 1: not valid YAML. Map keys",
  );
  expect(() => parseDocuments("a:\n- {b: 1, 'b': 2}", "t")).toThrow(
    "line 2, column 10: not valid YAML. Map keys",
  );
  expect(parseDocuments("a: {<<: {x: 1}, <<: {z: 1}}\nb: {x: 2}", "t")).toEqual([
    { a: { x: 1, z: 1 }, b: { x: 2 } },
  ]);
});

test("stops at the first of a million stray brackets", () => {
  const next = vi.spyOn(Parser.prototype, "next");
  onTestFinished(() => next.mockRestore());
  expect(() => parseDocuments("]".repeat(1_000_000), "t")).toThrow("line 1, column 1: not valid YAML");
  expect(next.mock.calls.length).toBeLessThan(1000);
});

test("counts the aliases of all anchors together", () => {
  const pairs = Array.from({ length: 10_001 }, (_, index) => `- &a${index} 1\n- *a${index}\n`);
  expect(() => parseDocuments(pairs.join(""), "t")).toThrow("limit of 10000 YAML aliases");
});

test("brackets in JSON's text do not count as levels", () => {
  const value = { text: `\\"${"[".repeat(100)}` };
  expect(parseDocuments(JSON.stringify(value), "t")).toEqual([value]);
});
