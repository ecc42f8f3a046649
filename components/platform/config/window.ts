// A maintenance window: its schema, and when it opens and closes. Times are milliseconds since the epoch.
import { z } from "zod";

/** In the order of `Date.getUTCDay`. */
const DAYS = ["sun", "mon", "tue", "wed", "thu", "fri", "sat"] as const;
const MINUTE = 60_000;
const DAY = 24 * 60 * MINUTE;
const NO_TIME = 'is not a time of day. Write it on the 24-hour clock, such as "22:00".';

/** Each component gives the types names of its own. */
export const windowSchema = (titles: {
  window: string;
  day?: string;
}): z.ZodType<RolloutWindow, RolloutWindow> =>
  z
    .strictObject({
      days: z
        .array(z.enum(DAYS).meta({ title: titles.day }))
        .min(1)
        .optional()
        .describe("The days on which it opens. If unset: every day."),
      from: z
        .string()
        .regex(/^([01]?\d|2[0-3]):[0-5]\d$/, NO_TIME)
        .describe("When it opens, such as `22:00`."),
      until: z
        .string()
        .regex(/^(([01]?\d|2[0-3]):[0-5]\d|24:00)$/, NO_TIME)
        .describe("When it closes. A time before `from` is on the next day."),
      timeZone: z
        .string()
        .refine(isTimeZone, "is not a time zone. Use an IANA name, such as Europe/Riga or UTC.")
        .describe("The IANA time zone of these days and times, such as `Europe/Riga`."),
    })
    .refine(({ from, until }) => sinceMidnight(from) !== sinceMidnight(until), {
      error: 'opens and closes at the same time. For whole days, write from: "00:00" and until: "24:00".',
    })
    .refine(
      ({ days = DAYS, from, until }) =>
        new Set(days).size < 7 || sinceMidnight(until) - sinceMidnight(from) !== DAY,
      { error: "never closes. Remove it, or name fewer days." },
    )
    .meta({ title: titles.window });

export interface RolloutWindow {
  days?: (typeof DAYS)[number][] | undefined;
  from: string;
  until: string;
  timeZone: string;
}

export interface Opening {
  opens: number;
  closes: number;
}

/** The opening that `now` lies in, or else the next one. Openings that touch count as one. */
export function openingAt({ days, from, until, timeZone }: RolloutWindow, now: number): Opening {
  const clock = new WallClock(timeZone);
  const start = sinceMidnight(from);
  const end = sinceMidnight(until);
  const today = Math.floor(clock.read(now) / DAY) * DAY;
  let found: Opening | undefined;
  for (let day = today - 7 * DAY; ; day += DAY) {
    if (days && !days.some((name) => DAYS.indexOf(name) === new Date(day).getUTCDay())) continue;
    const opens = clock.reaches(day + start);
    const closes = clock.reaches(day + end + (end < start ? DAY : 0));
    if (found?.closes === opens) found.closes = closes;
    else if (found && found.closes > now) return found;
    // It is empty if it lies within the hour that daylight saving skips.
    else if (opens < closes) found = { opens, closes };
  }
}

/** The first time after `now` at which the window opens. */
export function nextOpening(window: RolloutWindow, now: number): number {
  const { opens, closes } = openingAt(window, now);
  return opens > now ? opens : openingAt(window, closes).opens;
}

/** "Sat 2026-12-26 22:00 Europe/Riga". */
export function localTime(time: number, timeZone: string): string {
  const shown = new Date(new WallClock(timeZone).read(time));
  return `${shown.toUTCString().slice(0, 3)} ${shown.toISOString().slice(0, 16).replace("T", " ")} ${timeZone}`;
}

/** A zone's clock. A reading is given as the time at which a clock in UTC shows the same. */
class WallClock {
  readonly #format: Intl.DateTimeFormat;

  constructor(timeZone: string) {
    this.#format = new Intl.DateTimeFormat("en-US", { timeZone, timeZoneName: "longOffset" });
  }

  read(time: number): number {
    return time + this.#offset(time);
  }

  /** When the clock first shows this or later. So a skipped time is the jump, and a repeated one its first. */
  reaches(reading: number): number {
    let time = reading - Math.max(this.#offset(reading - DAY), this.#offset(reading + DAY));
    while (this.read(time) < reading) time += MINUTE;
    return time;
  }

  #offset(time: number): number {
    const [, sign, offset = "0:00"] = /GMT([+-])(\d+:\d+)/.exec(this.#format.format(time)) ?? [];
    return sinceMidnight(offset) * (sign === "-" ? -1 : 1);
  }
}

function sinceMidnight(time: string): number {
  const [hours = NaN, minutes = NaN] = time.split(":").map(Number);
  return (hours * 60 + minutes) * MINUTE;
}

function isTimeZone(name: string): boolean {
  try {
    new WallClock(name);
    return true;
  } catch {
    return false;
  }
}
