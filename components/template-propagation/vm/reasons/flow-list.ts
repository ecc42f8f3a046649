import { stringify } from "yaml";

/** A list as it can be pasted into a stack's file. An entry is quoted where YAML would read it as something else. */
export function flowList(entries: readonly string[]): string {
  const options = {
    collectionStyle: "flow",
    compat: "core",
    flowCollectionPadding: false,
    lineWidth: 0,
    version: "1.1",
  } as const;
  return stringify(entries, options).trim();
}

/** One value, as it can be pasted between braces or brackets. */
export function flowEntry(text: string): string {
  return flowList([text]).slice(1, -1);
}
