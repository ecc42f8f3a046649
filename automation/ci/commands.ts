import { parseConfig } from "../../components/platform/config/parse-config.ts";
import { ShiftyardError } from "../../components/platform/errors.ts";
import { runMessage } from "../../components/template-propagation/contract.ts";
import { PulumiProject } from "../engine/project.ts";
import { planWhatIf } from "../fleet/what-if.ts";
import type { ApplyOptions, PlanOptions, StacksOptions } from "../options.ts";
import { savable } from "../promotion/saved-plan.ts";
import type { Report } from "../report.ts";
import { eachStack } from "./each-stack.ts";
import { changesSince, readPlan, type StackPlan, stackPlan, writePlan } from "./plan-file.ts";
import { digestConfig, type ResolvedConfig } from "./resolved-config.ts";
import { deletionErrors, failedStack, stackReport } from "./result.ts";

/** Tells what `apply` would do. It writes nothing but the file in `out`. */
export async function plan(options: PlanOptions): Promise<Report> {
  if (options.whatIf?.length) return planWhatIf(options);
  if (options.kubeconfig ?? options.context)
    throw new ShiftyardError(
      "--kubeconfig and --context go only with --what-if. A stack's program takes its login from `cluster`.",
    );
  const project = await PulumiProject.open(options.cwd);
  const plans = new Map<string, StackPlan>();
  const report = await eachStack("plan", project, options, async (stack, engine) => {
    // Before the preview, so that a value which changes meanwhile makes the plan stale.
    const resolved = options.out ? await resolvedConfig(project, stack) : undefined;
    const preview = await engine("preview");
    if (preview.errors.length === 0)
      plans.set(stack, { ...stackPlan(stack, project.storedConfig(stack), preview), resolved });
    return stackReport("plan", stack, preview);
  });
  if (!options.out) return report;
  const saved = savable(report, new Set(plans.keys()));
  const inOrder = saved.stacks.flatMap((stack) => plans.get(stack) ?? []);
  writePlan(options.out, project.name, inOrder);
  return saved.report;
}

/** Tells where machines differ from their stacks. It writes nothing, not even state. */
export async function drift(options: StacksOptions): Promise<Report> {
  const project = await PulumiProject.open(options.cwd);
  return eachStack("drift", project, options, async (stack, engine) =>
    stackReport("drift", stack, await engine("preview")),
  );
}

/** Previews each stack, and updates it unless the preview goes beyond the plan or, with no plan, destroys machines. */
export async function apply(options: ApplyOptions): Promise<Report> {
  const message = parseConfig(runMessage.optional(), options.message, "--message");
  const project = await PulumiProject.open(options.cwd);
  const plans = options.plan === undefined ? undefined : readPlan(options.plan, project.name);
  const stacks = options.stacks ?? plans?.map(({ stack }) => stack) ?? [];
  if (plans?.length === 0)
    throw new ShiftyardError(
      `--plan: ${options.plan} holds no stack, since none could be planned. Plan again.`,
    );

  return eachStack("apply", project, { ...options, stacks }, async (stack, engine) => {
    const reviewed = plans?.find((each) => each.stack === stack);
    if (plans && !reviewed)
      return failedStack(stack, `${options.plan} has no plan for this stack. Plan it first.`);

    // `pulumi up --plan` would make changes until it met a stale one, so everything is compared first.
    const preview = await engine("preview");
    if (preview.errors.length > 0) return failedStack(stack, ...preview.errors);
    const resolved = reviewed?.resolved && (await resolvedConfig(project, stack, reviewed.resolved.salt));
    const errors = reviewed
      ? stalePlanErrors(changesSince(reviewed, project.storedConfig(stack), preview, resolved))
      : options.allowDelete
        ? []
        : deletionErrors(preview);
    if (errors.length > 0) return failedStack(stack, ...errors);

    const limits = { reviewed: reviewed?.templates, message };
    const permit = reviewed || !options.allowDelete ? preview.permit : undefined;
    return stackReport("apply", stack, await engine("up", { limits, permit }));
  });
}

async function resolvedConfig(project: PulumiProject, stack: string, salt?: string): Promise<ResolvedConfig> {
  return digestConfig(await (await project.stack(stack)).getAllConfig(), project.name, salt);
}

function stalePlanErrors(changes: string[]): string[] {
  if (changes.length === 0) return [];
  const lines = changes.map((line) => `  ${line}`);
  return [["Nothing was changed, because the plan is stale:", ...lines, "Plan and review again."].join("\n")];
}
