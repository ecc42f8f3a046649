// What the demo prints, and the log that holds all of it along with each command's whole output.
import { appendFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { stripVTControlCharacters, styleText } from "node:util";
import { coloured, wantsColour } from "../../automation/colour.ts";
import { fold } from "../../components/template-propagation/contract.ts";
import { CHECKOUT } from "../../toolchain/cache.ts";

export const LOG_FILE = join(CHECKOUT, "demo.log");
const COLUMNS = 100;

export class Transcript {
  /** Whether each command's whole output is shown, in place of an excerpt. */
  readonly verbose: boolean;
  #isUnderHeading = false;

  constructor(verbose: boolean) {
    this.verbose = verbose;
    writeFileSync(LOG_FILE, "");
  }

  heading(title: string): void {
    this.#print(`\n${styleText("bold", `==== ${title} ====`)}`);
    this.#isUnderHeading = true;
  }

  /** Like `say`, and set off from the step before. */
  paragraph(text: string): void {
    this.say(this.#isUnderHeading ? text : `\n${text}`);
  }

  say(text: string): void {
    const lines = text.split("\n").flatMap((line) => fitted(line, 0));
    this.#print(styleText("cyan", lines.join("\n")));
  }

  /** What a user would type or write. */
  input(text: string): void {
    this.#print(styleText("bold", indented(text)));
  }

  /** A command's output as it arrives. */
  raw(text: string): void {
    appendFileSync(LOG_FILE, text);
    if (this.verbose) process.stdout.write(text);
  }

  /** Lines of the output that `raw` was given. */
  excerpt(text: string): void {
    if (this.verbose || !text) return;
    console.log(wantsColour(process.stdout) ? coloured(indented(text)) : indented(text));
  }

  #print(text: string): void {
    this.#isUnderHeading = false;
    appendFileSync(LOG_FILE, `${stripVTControlCharacters(text)}\n`);
    console.log(text);
  }
}

function indented(text: string): string {
  return text
    .split("\n")
    .flatMap((line) => fitted(`  ${line}`.trimEnd()))
    .join("\n");
}

function fitted(line: string, indent?: number): string[] {
  return line.length > COLUMNS ? fold(line, indent) : [line];
}
