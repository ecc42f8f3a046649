import { ShiftyardError } from "../../components/platform/errors.ts";
import { messagesAt } from "../../components/platform/findings.ts";
import { inspection } from "../../components/template-propagation/contract.ts";
import { combineReports, failedStack, stackReport } from "../ci/result.ts";
import type { PlanOptions } from "../options.ts";
import type { Message, Report } from "../report.ts";
import { eachStack } from "./stacks.ts";

/** `plan`, if the files of `whatIf` had been applied to the cluster. It covers template propagation alone. */
export async function planWhatIf({ whatIf = [], out, ...options }: PlanOptions): Promise<Report> {
  if (out !== undefined) {
    throw new ShiftyardError(
      "--out: a plan with --what-if cannot be saved, since its files are not on the cluster. Plan again once they are.",
    );
  }
  const steps = await inspection();
  const stacks = await eachStack(
    options,
    async (stack, components) => {
      const plans = await Promise.all(components.map((stored) => steps.planWhatIf(stored, [whatIf].flat())));
      const propagation = plans.map(({ report }) => report);
      const findings = plans.flatMap((plan) => plan.findings);
      const messages: Message[] = [
        ...propagation.map(({ name, server }) => ({
          severity: "info" as const,
          resource: name,
          text: `Cluster: ${server}`,
        })),
        ...messagesAt("warning", findings).map((text) => ({ severity: "warning" as const, text })),
      ];
      return [
        stackReport("plan", stack, {
          steps: [],
          propagation,
          messages,
          errors: messagesAt("error", findings),
        }),
      ];
    },
    failedStack,
  );
  return combineReports("plan", stacks);
}
