import { expect, test } from "vitest";
import { Pace } from "../../../../components/template-propagation/rollout/pace.ts";

const CALM = { throttled: 0 };

/** The limit after many writes, each of which takes as long as `msAt` says for the limit of the moment. */
function settled(pace, msAt) {
  for (let write = 0; write < 2000; write++) pace.observe(msAt(pace.limit.concurrency));
  return pace.limit.concurrency;
}

test("a distant server that keeps up gets more writes at a time, up to the ceiling", () => {
  expect(new Pace(32, CALM).limit.concurrency).toBe(8);
  expect(settled(new Pace(32, CALM), () => 50)).toBe(32);
});

test("a low ceiling holds from the first write", () => {
  expect(new Pace(2, CALM).limit.concurrency).toBe(2);
  expect(settled(new Pace(2, CALM), () => 50)).toBe(2);
});

test("a server that works through its writes one by one gets hardly more than at the start", () => {
  const pace = new Pace(64, CALM);
  pace.observe(5);
  expect(settled(pace, (underWay) => 5 * underWay)).toBe(9);
});

test("the limit falls back once writes take longer", () => {
  const pace = new Pace(32, CALM);
  settled(pace, () => 50);
  expect(settled(pace, () => 1050)).toBe(8);
});

test("a server that answers 429 gets no more than at the start, however even its times, until it stops", () => {
  const api = { throttled: 0 };
  const pace = new Pace(32, api);
  settled(pace, () => 1050);
  expect(settled(pace, () => (api.throttled++, 1050))).toBe(8);
  expect(settled(pace, () => 1050)).toBe(32);
});
