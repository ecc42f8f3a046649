// These tests walk the schema, so they cover a new key as soon as it exists.
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { resolveConfig as bootstrapVm } from "../../../components/bootstrap-vm/config/resolve.ts";
import { resolveConfig as libvirtCluster } from "../../../components/libvirt-cluster/config/resolve.ts";
import { resolveConfig as rhelWorkers } from "../../../components/rhel-workers/config/resolve.ts";
import { readStackConfig, stackSchema } from "../../../components/stack-config.ts";
import { resolveConfig as templatePropagation } from "../../../components/template-propagation/config/resolve.ts";
import { resolveConfig as templateWatcher } from "../../../components/template-watcher/config/resolve.ts";
import { resolveConfig as workerPools } from "../../../components/worker-pools/config/resolve.ts";

const RESOLVERS = {
  bootstrapVm,
  libvirtCluster,
  rhelWorkers,
  templatePropagation: (args) => templatePropagation("templates", args, {}),
  templateWatcher,
  workerPools,
};
const ON_A_CLUSTER = ["rhelWorkers", "templatePropagation", "templateWatcher", "workerPools"];

/** Every key, list entry and map entry, with its JSON Schema. A map's entry is named "entry". */
function keysOf(schema, path = []) {
  const children = [
    ...Object.entries(schema.properties ?? {}),
    ...(schema.items ? [[0, schema.items]] : []),
    ...(schema.additionalProperties?.type ? [["entry", schema.additionalProperties]] : []),
  ];
  return [
    ...children.flatMap(([key, child]) => [
      { path: [...path, key], schema: child },
      ...keysOf(child, [...path, key]),
    ]),
    ...(schema.anyOf ?? []).flatMap((choice) => (choice.items ? [] : keysOf(choice, path))),
  ];
}

const KEYS = keysOf(z.toJSONSchema(stackSchema, { io: "input" }));
const name = (path) => z.core.toDotPath(path);
const nest = (path, value) =>
  path.reduceRight((inner, key) => (typeof key === "number" ? [inner] : { [key]: inner }), value);

/** As Pulumi hands a stack file to the program. */
function readStack(sections) {
  const entries = Object.entries(sections).map(([key, value]) => [
    `shiftyard:${key}`,
    value === null || value === "" ? "" : JSON.stringify(value),
  ]);
  return readStackConfig(Object.fromEntries(entries), "shiftyard");
}

/** Each way in which a value reaches a key, as the path that an error must name and a function that tries it. */
function waysTo(path, value) {
  const [section, ...rest] = path;
  const ways = [[path, () => readStack(nest(path, value))]];
  if (section === "cluster") {
    for (const each of ON_A_CLUSTER) ways.push([[each, ...path], () => RESOLVERS[each](nest(path, value))]);
  } else if (RESOLVERS[section]) {
    ways.push([path, () => RESOLVERS[section](nest(rest, value))]);
  }
  if (section === "templatePropagation") {
    const args = { image: "image", propagation: nest(rest, value) };
    const inWatcher = ["templateWatcher", "propagation", ...rest];
    ways.push(
      [inWatcher, () => readStack({ templateWatcher: args })],
      [inWatcher, () => templateWatcher(args)],
    );
  }
  return ways;
}

function errorOf(attempt) {
  try {
    attempt();
    return "";
  } catch (error) {
    return error.message;
  }
}

/** The paths at which the value gets no error that matches. */
function accepting(keys, value, problem) {
  return keys
    .flatMap(({ path }) => waysTo(path, value))
    .filter(([path, attempt]) => {
      const lines = errorOf(attempt).split("\n");
      return !lines.some((line) => line.startsWith(`${name(path)}: `) && problem.test(line));
    })
    .map(([path]) => name(path));
}

describe("in a stack file and in args", () => {
  test("the walk reaches the keys of lists and maps", () => {
    expect(KEYS.map(({ path }) => name(path))).toEqual(
      expect.arrayContaining([
        "templatePropagation.policies[0].namespaces[0]",
        "workerPools.pools.entry.tags.entry",
      ]),
    );
  });

  test("every key with no value is refused by its path", () => {
    expect(accepting(KEYS, null, /: has no value\./)).toEqual([]);
  });

  test("empty text is refused, except as the value of a label, tag, taint or variable", () => {
    const mayBeEmpty = /\.(nodeLabels|tags|inventoryVars)\.entry$|\.taints\[0\]\.value$/;
    const keys = KEYS.filter(({ path }) => !mayBeEmpty.test(name(path)));
    expect(accepting(keys, "", /: has no value\./)).toEqual([]);
  });

  test("a selector of spaces, which would match everything, is refused", () => {
    const keys = KEYS.filter(({ path }) => path.at(-1) === "selector");
    expect(accepting(keys, "  ", /: has no value\./)).toEqual([]);
  });

  test("an empty list is refused, except where it means none", () => {
    const meansNone =
      /\.(allow|ignore|includeManaged|kinds|files|history|links|reach|policies|rules|exclude|taints|extraSecurityGroups|commands|hosts|extraDisksGiB)$|^templatePropagation\.namespaces$/;
    const keys = KEYS.filter(({ path, schema }) => schema.type === "array" && !meansNone.test(name(path)));
    expect(accepting(keys, [], /: is empty\./)).toEqual([]);
  });

  const numbers = KEYS.filter(({ schema }) => ["number", "integer"].includes(schema.type));

  test.each([-1, 1e30, NaN, Infinity, "many"])("every number refuses %s", (value) => {
    expect(accepting(numbers, value, /is too (small|large)|is not a (whole )?number|has no value/)).toEqual(
      [],
    );
  });

  test("no timeout is longer than Node's timers can wait", () => {
    const keys = numbers.filter(({ path }) => /timeoutSeconds$|Minutes$/i.test(name(path)));
    expect(accepting(keys, 3_000_000, /is too large/)).toEqual([]);
  });
});

test.each([
  [
    { workerPools: { pools: { gpu: null } } },
    "workerPools.pools.gpu: has no value. Give it one, write {} for its defaults, or remove it.",
  ],
  [
    { templatePropagation: { rollout: { window: null } } },
    "templatePropagation.rollout.window: has no value. Give it one or remove it.",
  ],
  [{ templateWatcher: { image: null } }, "templateWatcher.image: has no value. Give it one."],
])("the advice for a blank key offers only what would work: %j", (sections, message) => {
  expect(errorOf(() => readStack(sections))).toBe(message);
});

test("empty files are refused where the stack would then follow all of openshift", () => {
  expect(errorOf(() => readStack({ templatePropagation: { files: [] } }))).toMatch(
    /^templatePropagation\.files: is empty/,
  );
  expect(RESOLVERS.templatePropagation({ files: [], namespaces: [] }).vmScope.namespaces).toEqual([]);
});

test("an arg that is undefined is unset", () => {
  expect(RESOLVERS.templatePropagation({ vms: { selector: undefined } }).vms.selector).toBe("");
});
