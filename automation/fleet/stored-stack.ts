// A stack's TemplatePropagation, read from its config and state. No program runs, and no lock is taken.
import { clusterSchema } from "../../components/platform/config/cluster-schema.ts";
import { parseConfig } from "../../components/platform/config/parse-config.ts";
import { ShiftyardError } from "../../components/platform/errors.ts";
import { ownerName } from "../../components/platform/owner.ts";
import { exportedValue } from "../../components/platform/pulumi/sdk-internals.ts";
import { refuseNewerFormat } from "../../components/platform/format-version.ts";
import { STATE_FORMAT } from "../../components/platform/pulumi/define-provider.ts";
import {
  type StoredStack,
  templatePropagationSchema,
} from "../../components/template-propagation/contract.ts";
import { configSection, type PulumiProject, type StackContent } from "../engine/project.ts";
import { nameInUrn } from "../engine/steps.ts";

/** What Shiftyard's own program calls the component. */
const DEFAULT_NAME = "templates";
const MEMORY = "pulumi-nodejs:dynamic/shiftyard:TemplateMemory";

export class NoPropagationError extends ShiftyardError {}

export async function readStoredStack(project: PulumiProject, stack: string): Promise<StoredStack> {
  const { config, resources } = await project.read(stack);
  const section = configSection(config, project.name, "templatePropagation");
  if (section === undefined) {
    throw new NoPropagationError(
      `Stack ${stack} has no ${project.name}:templatePropagation, from which this command learns what to read. Add it, or name another stack.`,
    );
  }
  const spec = parseConfig(templatePropagationSchema, section, "templatePropagation");
  const cluster = parseConfig(clusterSchema, configSection(config, project.name, "cluster") ?? {}, "cluster");
  const { name, kept } = memoryOf(stack, resources);
  const inProject = (paths: string[]) => paths.map((path) => project.path(path));
  return {
    name,
    owner: ownerName({
      organization: "",
      project: project.name,
      stack: stack.replace(/^.*\//, ""),
      component: name,
    }),
    args: {
      ...(section as object),
      files: inProject(spec.files),
      history: inProject(spec.history),
      cluster: project.cluster(cluster),
    },
    kept,
  };
}

function memoryOf(stack: string, resources: StackContent["resources"]): Pick<StoredStack, "name" | "kept"> {
  const memories = resources.filter(({ type }) => type === MEMORY);
  const nameOf = ({ urn }: { urn: string }) => nameInUrn(urn).replace(/-memory$/, "");
  const memory = memories.length === 1 ? memories[0] : memories.find((each) => nameOf(each) === DEFAULT_NAME);
  if (!memory && memories.length > 0) {
    throw new ShiftyardError(
      `Stack ${stack} holds the TemplatePropagations ${memories.map(nameOf).join(" and ")}, and its config does not say which it describes. Use \`shiftyard plan\`.`,
    );
  }
  refuseNewerFormat("This stack's state", memory?.inputs?.__format, STATE_FORMAT);
  return { name: memory ? nameOf(memory) : DEFAULT_NAME, kept: exportedValue(memory?.inputs?.kept) };
}
