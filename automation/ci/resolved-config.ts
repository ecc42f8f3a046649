// Digests of a stack's config as the program gets it, with the values from Pulumi.yaml and ESC, and with secrets
// decrypted. They are salted and slow to compute, so that a plan file gives no quick way to test guesses.
import { randomBytes, scryptSync } from "node:crypto";
import { z } from "zod";
import type { StackContent } from "../engine/project.ts";

export const resolvedSchema = z.object({ salt: z.string(), digests: z.record(z.string(), z.string()) });
export type ResolvedConfig = z.output<typeof resolvedSchema>;

const SCRYPT = { N: 2 ** 15, maxmem: 2 ** 26 };

/**
 * Only the project's own keys count, apart from `cluster`. The others configure providers, and ESC may give those
 * new short-lived credentials in each run.
 */
export function digestConfig(
  config: StackContent["config"],
  project: string,
  salt = randomBytes(16).toString("hex"),
): ResolvedConfig {
  const digests = Object.entries(config)
    .filter(([key]) => key.startsWith(`${project}:`) && key !== `${project}:cluster`)
    .map(
      ([key, { value = "" }]) => [key, scryptSync(value, salt + key, 16, SCRYPT).toString("hex")] as const,
    );
  return { salt, digests: Object.fromEntries(digests) };
}
