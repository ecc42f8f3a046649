// Finding a project's files. This loads no Pulumi, so a command that needs none can ask.
import { existsSync } from "node:fs";
import { dirname, join } from "node:path";

const EXTENSIONS = ["yaml", "yml", "json"];

/** The project's file in `dir` or in a folder above it, as Pulumi finds it. */
export function projectFile(dir: string): string | undefined {
  if (!existsSync(dir)) return undefined;
  return firstExisting(join(dir, "Pulumi")) ?? (dirname(dir) === dir ? undefined : projectFile(dirname(dir)));
}

export function firstExisting(stem: string): string | undefined {
  return EXTENSIONS.map((extension) => `${stem}.${extension}`).find((file) => existsSync(file));
}
