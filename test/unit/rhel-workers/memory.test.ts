import { expect, it } from "vitest";
import memory from "../../../components/rhel-workers/resources/memory.ts";

it("remembers the public key where its file is absent, and the stack's first name", async () => {
  const offered = {
    cluster: { server: "https://prod" },
    stack: "first",
    publicKey: "key",
    keepPublicKey: false,
  };
  const { inputs } = await memory.check({}, { offered });
  const later = async (keepPublicKey) =>
    (await memory.check(inputs, { offered: { cluster: offered.cluster, stack: "renamed", keepPublicKey } }))
      .inputs.kept;
  expect(await later(true)).toEqual({
    cluster: offered.cluster,
    stack: "first",
    publicKey: "key",
  });
  expect(await later(false)).not.toHaveProperty("publicKey");
});
