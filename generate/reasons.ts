// The end of the troubleshooting page: each reason in the words that a plan has for it, and its remedies.
import { HAZARDS } from "../components/template-propagation/vm/reasons/hazards.ts";
import {
  type Reason,
  REASON_GROUPS,
  type ReasonKind,
  REASONS,
  sentenceOf,
} from "../components/template-propagation/vm/reasons/reasons.ts";
import { REMEDIES, type Subject } from "../components/template-propagation/vm/reasons/remedies.ts";

const MARKER = "<!-- `npm run generate` writes the rest of this page. -->";

/** What stands in a sentence for each detail that a reason can have. */
const DETAILS = {
  allow: ["otherHardware"],
  because: "(why the rollout has stopped)",
  budget: "NAME",
  detail: "MESSAGE",
  device: "DEVICE",
  disk: "DISK",
  fields: ["FIELD"],
  for: "annotations",
  manager: "gitops",
  name: "NAME",
  names: ["PARAMETER"],
  namespace: "NAMESPACE",
  namespaces: ["NAMESPACES"],
  other: "KIND",
  peer: "VM",
  pending: "WHAT",
  policy: "N",
  problem: "PROBLEM",
  release: "RELEASE",
  rule: "RULE",
  seconds: "N",
  selector: "SELECTOR",
  sign: "agent",
  status: "STATUS",
  template: "TEMPLATE",
  templates: ["ONE", "ANOTHER"],
  vm: "VM",
  with: "migration",
};

const SUBJECT: Subject = {
  path: "PATH",
  to: "VALUE",
  allow: ["KIND"],
  objects: ["those objects"],
  vm: "NAMESPACE/NAME",
  template: "NAMESPACE/NAME",
};

/** These sentences are all detail, and so are described. */
const DESCRIBED: Partial<Record<ReasonKind, string>> = {
  needsAllow: "(one of the messages above)",
  brokenRule: "(a validation of the Template, or a rule of KubeVirt's)",
  requestFailed: "(the API server's error)",
};

function table(headings: string[], rows: string[][]): string {
  const line = (cells: string[]) => `| ${cells.map((cell) => cell.replace(/[|*]/g, "\\$&")).join(" | ")} |`;
  return ["<!-- prettier-ignore -->", ...[headings, headings.map(() => "---"), ...rows].map(line)].join("\n");
}

function rowOf(kind: ReasonKind): string[] {
  const sentence = DESCRIBED[kind] ?? sentenceOf({ ...DETAILS, kind } as unknown as Reason);
  if (sentence.includes("undefined")) throw new Error(`Add the details of the reason ${kind} to DETAILS.`);
  // The page says once that an owner can pin a field, and a policy ignore it.
  const remedies = REASONS[kind].remedies.filter((remedy) => remedy !== "keep" && remedy !== "ignore");
  const texts = remedies.map((remedy) => REMEDIES[remedy](SUBJECT).replace(/( \\)?\n */g, " "));
  return [sentence, `\`${kind}\``, texts.join("<br>or ")];
}

function groupOf(kinds: ReasonKind[]): string {
  const rows = kinds.map(rowOf);
  const columns = rows.some(([, , remedies]) => remedies) ? 3 : 2;
  return table(
    ["Message", "Name", "What to do"].slice(0, columns),
    rows.map((row) => row.slice(0, columns)),
  );
}

export function withReasons(page: string): string {
  const hazards = Object.entries(HAZARDS).map(([kind, sentence]) => [sentence, `\`${kind}\``]);
  const sections = [
    `### Why a change needs \`allow\`\n\n${table(["Message", "Add to `allow`"], hazards)}`,
    ...Object.entries(REASON_GROUPS).map(
      ([heading, group]) => `### ${heading}\n\n${groupOf(Object.keys(group) as ReasonKind[])}`,
    ),
  ];
  return `${page.split(MARKER)[0]}${[MARKER, ...sections].join("\n\n")}\n`;
}
