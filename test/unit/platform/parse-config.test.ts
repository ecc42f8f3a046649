import { expect, test } from "vitest";
import { z } from "zod";
import { readStackConfig } from "../../../components/stack-config.ts";
import { parseConfig, parseManifest } from "../../../components/platform/config/parse-config.ts";
import { templatePropagationSchema } from "../../../components/template-propagation/config/schema.ts";

const parse = (raw) => parseConfig(templatePropagationSchema, raw, "templatePropagation");
const stack = (sections) =>
  readStackConfig(
    Object.fromEntries(Object.entries(sections).map(([key, value]) => [key, JSON.stringify(value)])),
    "shiftyard",
  );

test("reports every error at once, each with its place, its value and the fix", () => {
  const raw = {
    namespace: ["a"],
    onConflict: "mine",
    names: [8.1],
    files: "a.yaml",
    rollout: { batchsize: 2, canary: -1 },
  };
  expect(() => parse(raw)).toThrow(
    [
      "templatePropagation.names[0]: 8.1 was read as a number, and must be text. Put it in quotes.",
      'templatePropagation.files: "a.yaml" is not a list. Write it as [a, b], or as lines that start with a dash.',
      'templatePropagation.onConflict: "mine" is not allowed. Use keepVm, useTemplate, fail.',
      "templatePropagation.rollout.canary: -1 is too small. Use 0 or more.",
      "templatePropagation.rollout.batchsize: unknown key. Did you mean batchSize?",
      "templatePropagation.namespace: unknown key. Did you mean namespaces?",
    ].join("\n"),
  );
});

test("reads numbers and booleans that were stored as text", () => {
  const spec = parse({
    adopt: "true",
    adoptUnknown: "no",
    rollout: { batchSize: "4", timeoutSeconds: "1.5" },
  });
  expect(spec).toMatchObject({
    adopt: true,
    adoptUnknown: false,
    rollout: { batchSize: 4, timeoutSeconds: 1.5 },
  });
});

test("never quotes a multi-line value, which may be a key or a kubeconfig", () => {
  expect(() => parse({ adopt: "token: marker\nmore" })).toThrow(
    /^templatePropagation\.adopt: is not true or false\.$/,
  );
});

test("a stack's unknown section gets the nearest name, and other projects' keys are not its business", () => {
  expect(() => stack({ "shiftyard:templatePropogation": {} })).toThrow("Did you mean templatePropagation?");
  expect(stack({ "shiftyard:templatePropagation": {}, "aws:region": "x" })).toEqual({
    templatePropagation: {},
  });
});

test("an empty stack says what it could hold", () => {
  expect(() => stack({ "shiftyard:cluster": {} })).toThrow(
    "This stack enables nothing. Add one of shiftyard:bootstrapVm",
  );
});

test("points out a non-breaking space, which no editor shows", () => {
  expect(() => parse({ rollout: "restart:\u00a0never" })).toThrow(/not a map .* non-breaking space\.$/);
});

test("a manifest's key with no value is unset, as the API server reads it", () => {
  const schema = z.object({ labels: z.record(z.string(), z.string()).optional() });
  expect(parseManifest(schema, { labels: null }, "")).toEqual({});
});

test("lists the first 50 errors, and counts the others", () => {
  expect(() => parse({ names: Array(60).fill(null) })).toThrow(/names\[49\]: .*\n\.\.\. and 10 more\.$/);
});
