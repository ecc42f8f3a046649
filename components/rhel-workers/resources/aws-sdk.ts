import { createRequire } from "node:module";
import type * as aws from "@pulumi/aws";
import { codeOf, ShiftyardError } from "../../platform/errors.ts";

// Earlier releases ignore a call's `region`. The peer's range takes them, so that npm lets a project that has
// one use the other components.
const OLDEST_MAJOR = 7;

/** `place` is the arg that needs the SDK, and `alternative` the one that does without. */
export async function loadAwsSdk(place: string, alternative: string): Promise<typeof aws> {
  checkAwsSdk(import.meta.filename, place, alternative);
  return import("@pulumi/aws");
}

/** Fails unless the file `importer` would get an SDK that is new enough. */
export function checkAwsSdk(importer: string, place: string, alternative: string): void {
  const version = installedVersion(importer);
  if (version && parseInt(version) >= OLDEST_MAJOR) return;
  const found = version ? `this project has ${version}` : "it is not installed";
  throw new ShiftyardError(
    `${place} needs the package @pulumi/aws ${OLDEST_MAJOR} or later, and ${found}. Run \`npm install @pulumi/aws@${OLDEST_MAJOR}\` in your project, or give ${alternative} instead.`,
  );
}

function installedVersion(importer: string): string | undefined {
  try {
    return (createRequire(importer)("@pulumi/aws/package.json") as { version: string }).version;
  } catch (error) {
    if (codeOf(error) === "MODULE_NOT_FOUND") return undefined;
    throw error;
  }
}
