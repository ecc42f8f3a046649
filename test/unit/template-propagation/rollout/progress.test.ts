import { once } from "node:events";
import { expect, onTestFinished, test, vi } from "vitest";
import { Telemetry } from "../../../../automation/watch/telemetry.ts";
import { statesAfter } from "../../../../components/template-propagation/report/states.ts";
import { Dispatcher } from "../../../../components/template-propagation/rollout/dispatcher.ts";

test("a batch says which guests it is still waiting for, and stops once they are back", async () => {
  vi.useFakeTimers();
  onTestFinished(() => vi.useRealTimers());
  const lines = [];
  const turns = Object.entries({ "a/quick": 1, "a/slow": 15, "b/last": 1 }).map(([vm, seconds]) => ({
    vm,
    ids: [],
    standing: "ready",
    restarts: false,
    isOver: () => false,
    take: () => new Promise((resolve) => setTimeout(resolve, seconds * 1000, [])),
    progress: (line) => lines.push(line),
  }));
  const peers = { unread: () => [], deciding: () => [] };
  const { done } = new Dispatcher({ canary: 1, batchSize: 2, concurrency: 2 }, peers).submit(turns);
  await vi.advanceTimersByTimeAsync(60_000);
  await done;
  expect(lines).toEqual([
    "batch 1 of 2: a/quick, a/slow (0 of 3 running VMs done)",
    "batch 1 of 2: waiting for a/slow (1 of 3 running VMs done)",
    "batch 2 of 2: b/last (2 of 3 running VMs done)",
  ]);
});

test("/metrics has the number of VMs in each state, also where that is none", async () => {
  const group = (vms, action, outcome) => ({ vms, action, changes: [{ outcome }], blockedBy: [] });
  const groups = [group(["a/written", "a/due"], "update", "apply"), group(["a/held"], "none", "held")];
  const report = { vms: 6, leftAlone: [{ vms: ["a/argo"] }], templates: [{ counts: { vms: 3 }, groups }] };
  const rollout = { vms: [{ vm: "a/written", steps: [{ action: "written" }] }] };
  const telemetry = new Telemetry();
  telemetry.setStates(statesAfter([report], [rollout]));
  const server = await telemetry.serve(0, "127.0.0.1");
  onTestFinished(() => once(server.close(), "close"));
  const text = await (await fetch(`http://127.0.0.1:${server.address().port}/metrics`)).text();
  const series = [...text.matchAll(/^shiftyard_watch_vm_states\{state="(\w+)"\} (\d+)$/gm)];
  expect(Object.fromEntries(series.map(([, state, n]) => [state, Number(n)]))).toEqual({
    unlinked: 2,
    leftAlone: 1,
    failed: 0,
    behind: 1,
    conflict: 0,
    held: 1,
    current: 1,
  });
});
