import { globSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { CHECKOUT } from "../../toolchain/cache.ts";

export const pages = globSync(["*.md", "docs/**/*.md"], { cwd: CHECKOUT });

export const read = (path) => readFileSync(join(CHECKOUT, path), "utf8");

/** A page's fenced examples in their order, without their indentation. */
const examplesOf = (page) =>
  [...read(page).matchAll(/^( *)```(\w*)\n(.*?)^\1```/gms)].map(([, indent, language, text]) => ({
    language,
    text: text.replace(new RegExp(`^${indent}`, "gm"), ""),
  }));

/** A page's examples in one language. */
export const blocks = (page, language) =>
  examplesOf(page)
    .filter((example) => example.language === language)
    .map(({ text }) => text);

/** The commands of a `console` example, each with what it prints. A command goes on while a quote is open. */
const commandsOf = (text) =>
  [...text.matchAll(/^\$ ((?:'[^']*'|[^'\n])*)\n((?:(?!\$ ).*\n)*)/gm)].map(([, command, shown]) => ({
    command,
    shown,
  }));

/**
 * What a page has its reader do, in order: run each command of a `console` example, and put each `yaml` example
 * that begins with the name of a stack file into that file.
 */
export const stepsOf = (page) =>
  examplesOf(page).flatMap(({ language, text }) => {
    if (language === "console") return commandsOf(text);
    const [, file] = /^# (stacks\/\S+)\n/.exec(text) ?? [];
    return file ? [{ file, text }] : [];
  });
