import { expect, test } from "vitest";
import { Pace } from "../../../../components/template-propagation/rollout/pace.ts";

/** The limit after many writes, each of which takes as long as `msAt` says for the limit of the moment. */
function settled(pace, msAt) {
  for (let write = 0; write < 2000; write++) pace.observe(msAt(pace.limit.concurrency));
  return pace.limit.concurrency;
}

test("a distant server that keeps up gets more writes at a time, up to the ceiling", () => {
  expect(new Pace(32).limit.concurrency).toBe(8);
  expect(settled(new Pace(32), () => 50)).toBe(32);
});

test("a low ceiling holds from the first write", () => {
  expect(new Pace(2).limit.concurrency).toBe(2);
  expect(settled(new Pace(2), () => 50)).toBe(2);
});

test("a server that works through its writes one by one gets hardly more than at the start", () => {
  const pace = new Pace(64);
  pace.observe(5);
  expect(settled(pace, (underWay) => 5 * underWay)).toBe(9);
});

test("the limit falls back once writes have to wait for another try", () => {
  const pace = new Pace(32);
  settled(pace, () => 50);
  expect(settled(pace, () => 1050)).toBe(8);
});
