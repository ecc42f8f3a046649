import { expect, it } from "vitest";
import provider from "../../../components/template-watcher/resources/memory.ts";

const cluster = { server: "https://cluster.example.com", uid: "1" };
const INSTALLED = { isInstalled: true, installedPassphrase: "theirs" };

/** The passphrase that a stack keeps, or why it is refused. `remembered` is undefined for a stack with no state. */
async function outcome(remembered, offered) {
  const old = remembered ? { __format: 1, kept: { cluster, passphrase: remembered } } : {};
  const { inputs, failures } = await provider.check(old, { offered: { cluster, ...offered } });
  return failures?.[0].reason ?? inputs.kept.passphrase;
}

it.each([
  ["with no state", undefined, INSTALLED],
  ["with no state, where the watcher has lost its Secret", undefined, { isInstalled: true }],
  ["that has installed another watcher, or none yet", "ours", INSTALLED],
])("asks a stack of the same name %s for reclaim", async (_, remembered, offered) => {
  expect(await outcome(remembered, offered)).toContain("set templateWatcher.reclaim to true");
});

it.each([undefined, "ours"])(
  "takes the watcher's passphrase with reclaim (remembered: %s)",
  async (remembered) => {
    expect(await outcome(remembered, { ...INSTALLED, reclaim: true })).toBe("theirs");
  },
);

it.each([undefined, "ours"])(
  "refuses another name even with reclaim (remembered: %s)",
  async (remembered) => {
    expect(
      await outcome(remembered, { ...INSTALLED, otherStack: "shiftyard/prod/watcher", reclaim: true }),
    ).toContain("was installed by shiftyard/prod/watcher");
  },
);

it("knows its own watcher after a rename, and after its Secret was deleted", async () => {
  expect(await outcome("theirs", { ...INSTALLED, otherStack: "shiftyard/old/watcher" })).toBe("theirs");
  expect(await outcome("ours", { isInstalled: true })).toBe("ours");
});
