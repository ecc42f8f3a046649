import { expect, test } from "vitest";
import { ShiftyardError } from "../../../components/platform/errors.ts";
import { defineProvider } from "../../../components/platform/pulumi/define-provider.ts";

const props = { __provider: "line", __format: 1, size: 1 };
const provider = (overrides = {}) =>
  defineProvider({
    check: (given) => given,
    diff: () => ({}),
    create: () => ({ id: "x", outputs: { size: 1, gap: undefined } }),
    ...overrides,
  });

test("stores plain JSON with the format number", async () => {
  expect((await provider().create(props)).outs).toStrictEqual(props);
});

test("refuses state from a later format, rather than misread it", async () => {
  await expect(provider().read("x", { __format: 2 })).rejects.toMatchObject({
    message: expect.stringContaining("Upgrade Shiftyard"),
  });
});

test("a user's error has no stack trace, and a bug keeps its own", async () => {
  const reason = async (error) =>
    (await provider({ check: () => Promise.reject(error) }).check({}, props)).failures[0].reason;
  expect(await reason(new ShiftyardError("fix this"))).toBe("fix this");
  expect(await reason(new TypeError("bug"))).toMatch(/bug\n\s+at /);
});

test("tells a delete which resource of this run takes the old one's place", async () => {
  const successors = [];
  const run = provider({
    succeeds: (inputs, old) => inputs.name === old.name,
    delete: (_id, _old, successor) => void successors.push(successor),
  });
  await run.delete("x", { ...props, name: "a" });
  await run.check({}, { ...props, name: "a", size: 2 });
  await run.delete("x", { ...props, name: "a" });
  await run.delete("x", { ...props, name: "b" });
  expect(successors).toEqual([undefined, { name: "a", size: 2 }, undefined]);
});

const migrations = [({ size, ...rest }) => ({ ...rest, bytes: size * 1024 })];

test("migrates what an earlier format stored, and nothing else", async () => {
  const run = provider({ migrations, check: (given, old) => ({ bytes: given.bytes + old.bytes }) });
  const given = { __provider: "line", bytes: 1 };
  const { inputs } = await run.check(props, given);
  expect(inputs).toEqual({ __provider: "line", __format: 2, bytes: 1025 });
  expect((await run.check(inputs, given)).inputs.bytes).toBe(1026);
});

test("a refresh leaves values under the keys by which the engine knows them to be secret", async () => {
  const run = provider({ migrations, read: (_id, old) => ({ ...old, drift: old.bytes }) });
  expect((await run.read("x", props)).props).toStrictEqual({ ...props, drift: 1024 });
});
