import { failOn, ShiftyardError } from "./errors.ts";

/** What a check has to say. An `error` stops the run; a `note` informs, as of what could not be checked. */
export interface Finding {
  level: "error" | "warning" | "note";
  message: string;
}

export const Finding = {
  error: (message: string): Finding => ({ level: "error", message }),
  warning: (message: string): Finding => ({ level: "warning", message }),
  note: (message: string): Finding => ({ level: "note", message }),
};

export function messagesAt(level: Finding["level"], findings: readonly Finding[]): string[] {
  return findings.filter((finding) => finding.level === level).map(({ message }) => message);
}

/** Throws all the errors among the findings as one. */
export function failOnErrors(findings: readonly Finding[]): void {
  failOn(messagesAt("error", findings));
}

/** Adds a ShiftyardError to the findings in place of throwing it, so that the other checks still run. */
export async function collectError<T>(
  findings: Finding[],
  work: () => T | Promise<T>,
): Promise<T | undefined> {
  try {
    return await work();
  } catch (error) {
    if (!(error instanceof ShiftyardError)) throw error;
    findings.push(Finding.error(error.message));
    return undefined;
  }
}
