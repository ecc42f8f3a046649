// Colour for a text report. It goes by the layout and the signs alone, so the words are the same without it.
import { styleText } from "node:util";

type Style = Parameters<typeof styleText>[0];

const STYLES: Record<string, Style> = {
  "+": "green",
  "~": "yellow",
  "-": "red",
  "+-": "red",
  "!": "magenta",
  ">": "cyan",
  "?": "cyan",
  "=": "dim",
  "error:": "red",
  "warning:": "yellow",
  failed: "red",
  behind: "yellow",
  conflict: "magenta",
  held: "magenta",
  current: "green",
};

/** A sign and its field, after any count of VMs; a severity; or the state in a row of `status`. `- key: ` is YAML. */
const MARKED =
  /^(?<before> +(?:\d+ VMs? +)?)(?<part>(?<key>\+-|[-+~!>=?]) +(?!\w+: )\S+)|^(?<indent> *)(?<severity>error:|warning:)|^(?<row>\S+\/\S+ {2,}\S.*? {2,})(?<state>\w+)/;

/** As https://no-color.org asks, any value of NO_COLOR but an empty one turns colour off. */
export function wantsColour({ isTTY }: { isTTY?: boolean }, env = process.env): boolean {
  return isTTY === true && !env.NO_COLOR && env.TERM !== "dumb";
}

export function coloured(text: string): string {
  const paint = (style: Style | undefined, part: string) =>
    style ? styleText(style, part, { validateStream: false }) : part;
  const lines = text.split("\n");
  return lines
    .map((line, index) => {
      const match = MARKED.exec(line);
      const isHeading = /^[A-Z]/.test(line) && !lines[index - 1];
      if (!match?.groups) return isHeading ? paint("bold", line) : line;
      const {
        before,
        indent,
        row,
        severity,
        state,
        part = severity ?? state ?? "",
        key = part,
      } = match.groups;
      return `${before ?? indent ?? row}${paint(Object.hasOwn(STYLES, key) ? STYLES[key] : undefined, part)}${line.slice(match[0].length)}`;
    })
    .join("\n");
}
