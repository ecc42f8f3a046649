import { globSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import type { LocalWorkspace, PulumiCommand, Stack } from "@pulumi/pulumi/automation/index.js";
import { z } from "zod";
import { messageOf, ShiftyardError } from "../../components/platform/errors.ts";
import { isObject, type Json, type JsonObject } from "../../components/platform/json.ts";
import { type ClusterRef, isKubeconfigContent } from "../../components/platform/kube/kubeconfig.ts";
import {
  type CommandRunner,
  defaultOrganizationIn,
  openStack,
  withRunner,
} from "../../components/platform/pulumi/sdk-internals.ts";
import { oneLine, someOf } from "../../components/platform/text.ts";
import { parseDocuments, readDocuments } from "../../components/platform/yaml.ts";
import { firstExisting, projectFile } from "./project-file.ts";
import { runPulumi } from "./pulumi-process.ts";
import { shortName } from "./stack-name.ts";

const settingsSchema = z.object({ name: z.string(), stackConfigDir: z.string().default(".") });

const properties = z.record(z.string(), z.unknown()).nullish();
const stateSchema = z
  .object({
    resources: z
      .array(z.object({ urn: z.string(), type: z.string(), inputs: properties, outputs: properties }))
      .nullish(),
  })
  .nullish();

/** A stack's config and state, with their secrets decrypted. */
export interface StackContent {
  config: Record<string, { value?: string }>;
  resources: {
    urn: string;
    type: string;
    inputs?: z.output<typeof properties>;
    outputs?: z.output<typeof properties>;
  }[];
}

/** A section of a stack's config, if it is there. One with nothing under it is empty text, as in the program. */
export function configSection(
  config: StackContent["config"],
  project: string,
  key: string,
): Json | undefined {
  const entry = config[`${project}:${key}`];
  return entry && (parseDocuments(entry.value ?? "", key)[0] ?? "");
}

/** Any Pulumi project, seen through the Automation API. */
export class PulumiProject {
  readonly dir: string;
  readonly name: string;
  readonly #stackDir: string;
  #cli: PulumiCommand | undefined;

  /** The project in `cwd` or in a folder above it, as Pulumi finds it. */
  static async open(cwd = "."): Promise<PulumiProject> {
    const file = projectFile(resolve(cwd));
    if (!file) {
      throw new ShiftyardError(
        `There is no Pulumi.yaml in ${resolve(cwd)} or above it. Run this in a Pulumi project, or name one with --cwd.`,
      );
    }
    const settings = settingsSchema.safeParse(readDocuments(file, "project")[0]);
    if (!settings.success) throw new ShiftyardError(`${file} gives the project no name. Add one.`);
    await runPulumi(["version"], dirname(file), {}).catch((error: unknown) => {
      const reason = messageOf(error).includes("ENOENT") ? "it is not on PATH" : oneLine(messageOf(error));
      throw new ShiftyardError(`Cannot run pulumi: ${reason}. Install the Pulumi CLI, 3.125 or later.`);
    });
    return new PulumiProject(dirname(file), settings.data.name, settings.data.stackConfigDir);
  }

  private constructor(dir: string, name: string, stackDir: string) {
    this.dir = dir;
    this.name = name;
    this.#stackDir = resolve(dir, stackDir);
  }

  /** The stacks that `--stack` or `--all` asks for. There must be one. */
  async chooseStacks(stacks: readonly string[] | "all"): Promise<string[]> {
    const names = stacks === "all" ? await this.#allStacks() : [...new Set(stacks)];
    if (names.length > 0) return names;
    throw new ShiftyardError(
      stacks === "all"
        ? `--all: the backend has no stack of the project ${this.name}. Check \`pulumi whoami -v\`, or run \`pulumi stack init ${this.stacksWithFiles()[0] ?? "NAME"}\`.`
        : "Say which stacks: --stack NAME, which may be repeated, or --all.",
    );
  }

  /** Takes no lock. It does without the SDK, which takes longer to load than these two commands take to run. */
  async read(name: string): Promise<StackContent> {
    const read = async <T>(...command: string[]) => {
      const { stdout } = await runPulumi([...command, "--show-secrets", "--stack", name], this.dir, {});
      return JSON.parse(stdout) as T;
    };
    const [config, state] = await Promise.all([
      read<StackContent["config"]>("config", "--json"),
      read<{ deployment: unknown }>("stack", "export"),
    ]);
    return { config, resources: stateSchema.parse(state.deployment)?.resources ?? [] };
  }

  /** A path from a stack's config, which is relative to the project, for use in this process. */
  path(path: string): string {
    return /^~($|\/)/.test(path) ? path : resolve(this.dir, path);
  }

  /** A stack's `cluster`, for use in this process. */
  cluster(ref: ClusterRef): ClusterRef {
    const { kubeconfig } = ref;
    return kubeconfig && !isKubeconfigContent(kubeconfig)
      ? { ...ref, kubeconfig: this.path(kubeconfig) }
      : ref;
  }

  async stack(name: string, runner: CommandRunner = runPulumi): Promise<Stack> {
    return openStack(name, await this.#workspace(runner));
  }

  /** The `config` of a stack's file, with its secrets still encrypted. */
  storedConfig(stack: string): JsonObject {
    const file = firstExisting(join(this.#stackDir, `Pulumi.${shortName(stack)}`));
    const [settings] = file ? readDocuments(file, `stack ${stack}`) : [];
    return isObject(settings) && isObject(settings.config) ? settings.config : {};
  }

  /** The stacks that have a file, whether or not the backend has them. */
  stacksWithFiles(): string[] {
    const files = globSync("Pulumi.*.{yaml,yml,json}", { cwd: this.#stackDir });
    // Pulumi.<stack>.deploy.yaml holds a stack's settings for Pulumi Deployments.
    return [...new Set(files.map((file) => file.replace(/^Pulumi\.|\.\w+$/g, "")))]
      .filter((name) => !name.endsWith(".deploy"))
      .sort();
  }

  /** Pulumi Cloud lists the stacks of all the login's organizations, and those of one name share a config file. */
  async #allStacks(): Promise<string[]> {
    const stacks = await (await this.#workspace(runPulumi)).listStacks();
    const names = stacks.map(({ name }) => name).sort();
    const byOrganization = Map.groupBy(names, organizationIn);
    if (byOrganization.size <= 1) return names;
    const { stdout } = await runPulumi(["org", "get-default"], this.dir, {});
    const organization = defaultOrganizationIn(stdout);
    const chosen = organization && (byOrganization.get(organization) ?? byOrganization.get(undefined));
    if (chosen) return chosen;
    throw new ShiftyardError(
      `--all: the stacks of ${this.name} belong to several organizations (${someOf(names, 10)}). Choose one with \`pulumi org set-default NAME\`, or name each stack with --stack.`,
    );
  }

  async #workspace(runner: CommandRunner): Promise<LocalWorkspace> {
    const { LocalWorkspace, PulumiCommand } = await import("@pulumi/pulumi/automation/index.js");
    this.#cli ??= await PulumiCommand.get();
    return LocalWorkspace.create({ workDir: this.dir, pulumiCommand: withRunner(this.#cli, runner) });
  }
}

/** Pulumi leaves out the default organization, or with none, the user's personal one. */
function organizationIn(stack: string): string | undefined {
  return stack.includes("/") ? stack.split("/")[0] : undefined;
}
