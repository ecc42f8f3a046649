import type { Report } from "../report.ts";

/**
 * The report of `plan --out`, and the stacks to save. A stack that is applied without those that it follows runs
 * alone, so where one of those could not be planned, its followers are left out as well.
 */
export function savable(report: Report, planned: ReadonlySet<string>): { report: Report; stacks: string[] } {
  const notCreated = new Set(report.notCreated?.map(({ stack }) => stack));
  const saved = new Set<string>();
  const stacks = report.stacks.map((each) => {
    if (!planned.has(each.stack)) return each;
    const { after = [], without = [] } = each.promotion ?? {};
    const [lacking] = [
      ...after.filter((name) => !saved.has(name)),
      ...without.filter((name) => notCreated.has(name)),
    ];
    if (lacking === undefined) {
      saved.add(each.stack);
      return each;
    }
    const text = `This stack is not in the saved plan, because it follows ${lacking}, which is not in it either.`;
    return { ...each, messages: [{ severity: "warning" as const, text }, ...each.messages] };
  });
  return { report: { ...report, stacks }, stacks: [...saved] };
}
