import { expect, it } from "vitest";
import { resolveConfig } from "../../../components/template-watcher/config/resolve.ts";
import { readInstalled } from "../../../components/template-watcher/plan/installed.ts";
import saved from "../../fixtures/format-2/template-watcher.json";

it("learns from a stored Secret which stack installed the watcher, and its passphrase", async () => {
  const { secret } = saved;
  const api = {
    get: async ({ plural }, { name }) =>
      plural === "secrets" && name === secret.metadata.name ? secret : undefined,
  };
  expect(await readInstalled(api, resolveConfig({ image: "shiftyard:test" }))).toEqual({
    exists: true,
    stack: "shiftyard/test/watcher",
    passphrase: "example-passphrase",
    foreignKinds: [],
  });
});
