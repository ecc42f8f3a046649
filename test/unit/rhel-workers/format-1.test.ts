import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { runInNewContext } from "node:vm";
import { expect, it } from "vitest";
import { readDocuments } from "../../../components/platform/yaml.ts";
import { chooseImage } from "../../../components/rhel-workers/resources/aws.ts";
import { clonesOf, planOf, specOf } from "../../support/machine-api/rhel-objects.ts";

// Saved from a stack of format 1. Every later version must open these files as they are.
const fixture = (name) => join(import.meta.dirname, "../../fixtures/format-1", `rhel-workers.${name}`);
const state = JSON.parse(readFileSync(fixture("state.json"), "utf8"));
const [clone] = readDocuments(fixture("clone.yaml"), "fixture");

const evaluate = (code) =>
  runInNewContext(code, { exports: {}, process, require: createRequire(import.meta.url) });
const stored = (role) => state.find(({ urn }) => urn.endsWith(`::rhel-${role}`));
const providerOf = (role) => evaluate(stored(role).outputs.__provider)();

it("carries on from a saved clone alone, on its saved image, and changes nothing in it", async () => {
  const image = await chooseImage(undefined, specOf({ ami: { rhel: "8.10" } }), planOf([clone]).clones);
  const { name, namespace, labels, annotations } = clone.metadata;
  const { apiVersion, kind, spec } = clone;
  expect(clonesOf([clone], {}, { image })).toEqual([
    { apiVersion, kind, metadata: { name, namespace, labels, annotations }, spec },
  ]);
});

it.each(["memory", "guard", "join-round"])(
  "finds the provider of the saved %s, which sees no change",
  async (role) => {
    const { id, inputs, outputs } = stored(role);
    expect(await providerOf(role).diff(id, outputs, inputs)).toEqual({ changes: false });
  },
);

it("goes on from what the saved memory and join round hold", async () => {
  const kept = async (role, offered) =>
    (await providerOf(role).check(stored(role).inputs, { offered })).inputs.kept;
  const { cluster, stack } = stored("memory").outputs.kept;
  expect(await kept("memory", { cluster, stack: "renamed", keepPublicKey: false })).toEqual({
    cluster,
    stack,
  });
  expect([await kept("join-round", false), await kept("join-round", true)]).toEqual([1, 2]);
});

it.each(["ssh", "join"])("finds the probe of the saved %s Command", (role) => {
  expect(evaluate(stored(role).inputs.create.replace(/\(\)$/, ""))).toBeTypeOf("function");
});
