// Stacks whose plans are the same, so that a report can show each plan once.
import { canonical } from "../../components/platform/json.ts";
import type { Message, StackReport } from "../report.ts";

export interface Block {
  stacks: string[];
  /** It stands for all of them. A message that only some have starts with the name of its stack. */
  report: StackReport;
}

export function sharedBlocks(reports: readonly StackReport[]): Block[] {
  return [...Map.groupBy(reports, planKey).values()].flatMap((same) => {
    const [first] = same;
    if (!first) return [];
    const said = same.map(({ messages }) => new Set(messages.map(canonical)));
    const common = said.reduce((inAll, keys) => new Set([...inAll].filter((key) => keys.has(key))));
    const isCommon = (message: Message) => common.has(canonical(message));
    const own = same.flatMap(({ stack, messages }) =>
      messages
        .filter((message) => !isCommon(message))
        .map((message) => ({ ...message, resource: [stack, message.resource ?? []].flat().join(": ") })),
    );
    const messages = [...own, ...first.messages.filter(isCommon)];
    return { stacks: same.map(({ stack }) => stack), report: { ...first, messages } };
  });
}

/** All that a block shows but its messages, which name each stack's own cluster. */
function planKey({ stack, messages, promotion, ...shown }: StackReport): string {
  const isBlank = shown.errors.length + shown.steps.length + shown.propagation.length === 0;
  if (isBlank) return stack;
  return canonical({
    ...shown,
    steps: shown.steps.map(({ urn, ...step }) => step),
    propagation: shown.propagation.map(({ server, stack, templates, ...report }) => ({
      ...report,
      // A version is a fingerprint, which no block shows.
      templates: templates.map(({ version, ...plan }) => plan),
    })),
  });
}
