// The order in which a command takes its stacks, from the `promotion` of each.
import type { Promotion } from "../../components/platform/config/promotion-schema.ts";
import { ShiftyardError } from "../../components/platform/errors.ts";
import { someOf } from "../../components/platform/text.ts";
import { shortName } from "../engine/stack-name.ts";
import type { StackPromotion } from "../report.ts";

export interface Stage extends Omit<StackPromotion, "skipped"> {
  stack: string;
}

export interface StackFiles {
  /** The stacks that have a file. */
  names: readonly string[];
  promotionOf(name: string): Promotion | undefined;
}

/** Each stack comes after those that it follows, and otherwise keeps its place. */
export function orderStacks(stacks: readonly string[], files: StackFiles): Stage[] {
  const known = new Set([...files.names, ...stacks.map(shortName)]);
  const inRun = Map.groupBy(stacks, shortName);
  const visited = new Map<string, Omit<Stage, "stack">>();

  function visit(name: string, followers: readonly string[]): Omit<Stage, "stack"> {
    if (followers.includes(name)) throw cycleError([...followers.slice(followers.indexOf(name)), name]);
    const done = visited.get(name);
    if (done) return done;
    const { after = [], soakMinutes = 0 } = files.promotionOf(name) ?? {};
    const earlier = after.map((other) => {
      if (!known.has(other)) throw unknownError(name, other, [...known]);
      const stage = visit(other, [...followers, name]);
      const named = inRun.get(other);
      return named
        ? { after: named, without: [], soakMinutes: 0 }
        : { ...stage, without: [other, ...stage.without] };
    });
    const all = (key: "after" | "without") => [...new Set(earlier.flatMap((stage) => stage[key]))];
    // A stack that the run leaves out hands on its soak, along with the stacks that it follows.
    const handedOn = earlier.map((stage) => (stage.after.length > 0 ? stage.soakMinutes : 0));
    const stage = {
      after: all("after"),
      without: all("without"),
      soakMinutes: Math.max(soakMinutes, ...handedOn),
    };
    visited.set(name, stage);
    return stage;
  }

  for (const name of inRun.keys()) visit(name, []);
  return [...visited].flatMap(([name, stage]) =>
    (inRun.get(name) ?? []).map((stack) => ({ stack, ...stage })),
  );
}

function cycleError(cycle: string[]): ShiftyardError {
  return new ShiftyardError(
    `promotion.after: ${cycle.join(" follows ")}, so none of them can be first. Take one of these out of its stack's file.`,
  );
}

function unknownError(stack: string, other: string, known: string[]): ShiftyardError {
  const choices = known.filter((name) => name !== stack).sort();
  const fix = choices.length > 0 ? `Use one of: ${someOf(choices, 20)}.` : "Add that stack, or take it out.";
  return new ShiftyardError(
    `Stack ${stack}: promotion.after: "${other}" is not a stack of this project. ${fix}`,
  );
}
