// Kubernetes label selectors, in both spellings: the text of `oc get -l`, and the structure in an object's spec.

export interface LabelSelector {
  matchLabels?: Record<string, string> | undefined;
  matchExpressions?: Requirement[] | undefined;
}

interface Requirement {
  key: string;
  operator: string;
  values?: string[] | undefined;
}

const TERM = /^(!?)\s*([\w./-]+)(?:\s*(==?|!=|<|>)\s*([\w.-]*)|\s+(in|notin)\s*\(([\w.,\s-]*)\))?$/;
const OPERATORS: Record<string, string> = {
  "=": "In",
  "==": "In",
  in: "In",
  "!=": "NotIn",
  notin: "NotIn",
  ">": "Gt",
  "<": "Lt",
};

/** Undefined if the text is no selector. The empty one matches everything. */
export function parseSelector(text: string): LabelSelector | undefined {
  const terms = text.trim() === "" ? [] : text.split(/,(?![^(]*\))/).map((term) => parseTerm(term.trim()));
  return terms.every((term) => term !== undefined) ? { matchExpressions: terms } : undefined;
}

/** Like `selects`, for a selector as config gives it. Text that is no selector matches nothing. */
export function matchesSelector(text: string, labels: Record<string, string> | undefined): boolean {
  const selector = parseSelector(text);
  return selector !== undefined && selects(selector, labels);
}

export function selects(
  { matchLabels = {}, matchExpressions = [] }: LabelSelector,
  labels: Record<string, string> = {},
): boolean {
  return (
    Object.entries(matchLabels).every(([key, value]) => labels[key] === value) &&
    matchExpressions.every((term) =>
      meets(term, Object.hasOwn(labels, term.key) ? labels[term.key] : undefined),
    )
  );
}

function parseTerm(text: string): Requirement | undefined {
  const [, not, key, sign, value = "", set, members = ""] = TERM.exec(text) ?? [];
  const operator = OPERATORS[sign ?? set ?? ""];
  if (key === undefined || (not && operator)) return undefined;
  if (!operator) return { key, operator: not ? "DoesNotExist" : "Exists" };
  if ((sign === "<" || sign === ">") && !/^\d+$/.test(value)) return undefined;
  return { key, operator, values: sign ? [value] : members.split(",").map((member) => member.trim()) };
}

function meets({ operator, values = [] }: Requirement, value: string | undefined): boolean {
  if (value === undefined) return operator === "NotIn" || operator === "DoesNotExist";
  switch (operator) {
    case "In":
      return values.includes(value);
    case "NotIn":
      return !values.includes(value);
    case "Gt":
      return /^\d+$/.test(value) && Number(value) > Number(values[0]);
    case "Lt":
      return /^\d+$/.test(value) && Number(value) < Number(values[0]);
    default:
      return operator === "Exists";
  }
}
