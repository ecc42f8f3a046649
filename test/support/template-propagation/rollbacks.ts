import { expect } from "vitest";
import { refusal } from "./propagation-stack.ts";

export const TWO = ["run-1", "run-2"];
export const BOTH = (value) => ({ "run-1": value, "run-2": value });
export const isRestart = ({ url }) => url.pathname.endsWith("/restart");
export const failureOf = (scenario) => scenario.record().failures[0];
export const isWriteTo = (name, { method, url }) =>
  method !== "GET" && url.pathname.includes(`/${name}`) && !url.searchParams.has("dryRun");

/** A run that gets no request through after `count` of those that `counts` picks, and that saves no state. */
export async function killedAfter({ proxy }, { stack }, count, counts) {
  const [state, rollouts] = [new Map(stack.state), { ...stack.rollouts }];
  let seen = 0;
  proxy.decide = (request) => {
    if (seen >= count) return 401;
    if (counts(request)) seen++;
  };
  await refusal(stack.up());
  expect(seen).toBe(count);
  Object.assign(stack, { state, rollouts });
  proxy.decide = () => undefined;
}
