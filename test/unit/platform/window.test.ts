import { expect, test } from "vitest";
import { resolveConfig } from "../../../components/template-propagation/config/resolve.ts";
import { localTime, nextOpening, openingAt } from "../../../components/platform/config/window.ts";

const SATURDAY = { days: ["sat"], from: "22:00", until: "04:00", timeZone: "Europe/Riga" };
const utc = (time) => new Date(time).toISOString().slice(5, 16);
const at = (text) => Date.parse(`2026-${text}Z`);

// In 2026, Riga's clocks go from 03:00 to 04:00 on 29 March, and from 04:00 to 03:00 on 25 October.
test.each([
  ["before it opens", {}, "01-08T12:00", "01-10T20:00", "01-11T02:00"],
  ["after midnight", {}, "01-11T01:59", "01-10T20:00", "01-11T02:00"],
  ["as it closes", {}, "01-11T02:00", "01-17T20:00", "01-18T02:00"],
  ["in Saturday's small hours", {}, "01-10T00:00", "01-10T20:00", "01-11T02:00"],
  ["in summer", {}, "07-01T00:00", "07-04T19:00", "07-05T01:00"],
  ["in the short night", {}, "03-28T00:00", "03-28T20:00", "03-29T01:00"],
  ["in the long night", {}, "10-24T00:00", "10-24T19:00", "10-25T02:00"],
  ["ending at a skipped time", { until: "03:30" }, "03-28T00:00", "03-28T20:00", "03-29T01:00"],
  ["ending at a repeated time", { until: "03:30" }, "10-24T00:00", "10-24T19:00", "10-25T00:30"],
  [
    "skipped whole",
    { days: ["sun"], from: "03:10", until: "03:50" },
    "03-23T00:00",
    "04-05T00:10",
    "04-05T00:50",
  ],
  [
    "over whole days",
    { days: ["sun", "sat"], from: "00:00", until: "24:00" },
    "01-11T12:00",
    "01-09T22:00",
    "01-11T22:00",
  ],
  ["ending at midnight", { until: "00:00" }, "01-08T12:00", "01-10T20:00", "01-10T22:00"],
  ["daily", { days: undefined, timeZone: "UTC" }, "01-08T03:00", "01-07T22:00", "01-08T04:00"],
  ["west of UTC", { timeZone: "America/St_Johns" }, "01-08T12:00", "01-11T01:30", "01-11T07:30"],
  [
    "a day ahead of UTC",
    { from: "1:00", timeZone: "Pacific/Kiritimati" },
    "01-09T12:00",
    "01-09T11:00",
    "01-09T14:00",
  ],
])("the window follows the zone's clock %s", (_name, change, now, opens, closes) => {
  const opening = openingAt({ ...SATURDAY, ...change }, at(now));
  expect([utc(opening.opens), utc(opening.closes)]).toEqual([opens, closes]);
});

test("the next opening of an open window is the one after it", () => {
  expect(utc(nextOpening(SATURDAY, at("01-10T19:59")))).toBe("01-10T20:00");
  expect(utc(nextOpening(SATURDAY, at("01-10T20:00")))).toBe("01-17T20:00");
});

test("a time is shown on the window's clock", () => {
  expect(localTime(at("01-10T22:30"), "Europe/Riga")).toBe("Sun 2026-01-11 00:30 Europe/Riga");
});

test.each([
  [{ timeZone: "Riga" }, 'window.timeZone: "Riga" is not a time zone'],
  [{ timeZone: undefined }, "window.timeZone: is required"],
  [{ from: "10pm" }, 'window.from: "10pm" is not a time of day'],
  [{ days: ["saturday"] }, "is not allowed. Use sun, mon"],
  [{ days: [] }, "window.days: is empty"],
  [{ until: "22:00" }, "opens and closes at the same time"],
  [{ days: undefined, from: "00:00", until: "24:00" }, "never closes"],
])("a window with %j is refused", (change, message) => {
  const rollout = { window: { ...SATURDAY, ...change } };
  expect(() => resolveConfig("templates", { rollout }, {})).toThrow(message);
});
