import { subscribe, unsubscribe } from "node:diagnostics_channel";
import { beforeEach, vi } from "vitest";

const TICK_MS = 10;
const NEW_REQUEST = "http.client.request.created";
const realNow = Date.now.bind(Date);

/** Sets the date, from which `Date.now()` runs on until mocks are restored. */
export function setClock(time) {
  const offset = Date.parse(time) - realNow();
  vi.spyOn(Date, "now").mockImplementation(() => realNow() + offset);
}

/**
 * For tests whose timeouts are short. In them `performance.now()` stands still while this process computes or waits for
 * an answer, so that a timeout ends only a wait in which nothing happens, however slow the machine is.
 */
export function useIdleClock() {
  beforeEach(() => {
    let now = performance.now();
    const unanswered = new Set();
    const follow = ({ request }) => {
      unanswered.add(request);
      for (const event of ["response", "close"]) request.once(event, () => unanswered.delete(request));
    };
    subscribe(NEW_REQUEST, follow);
    const ticker = setInterval(() => unanswered.size === 0 && (now += TICK_MS), TICK_MS);
    const clock = vi.spyOn(performance, "now").mockImplementation(() => (now += 0.001));
    return () => [clock.mockRestore(), clearInterval(ticker), unsubscribe(NEW_REQUEST, follow)];
  });
}
