// Reads `promotion` from the stacks' files. That needs neither the backend nor a passphrase.
import { parseConfig } from "../../components/platform/config/parse-config.ts";
import { type Promotion, promotionSchema } from "../../components/platform/config/promotion-schema.ts";
import { ShiftyardError } from "../../components/platform/errors.ts";
import type { JsonObject } from "../../components/platform/json.ts";
import type { PulumiProject } from "../engine/project.ts";
import type { StackFiles } from "./order.ts";

export function stackFilesOf(project: PulumiProject): StackFiles {
  return {
    names: project.stacksWithFiles(),
    promotionOf: (stack) => promotionIn(project.storedConfig(stack), project.name, stack),
  };
}

export function promotionIn(config: JsonObject, project: string, stack: string): Promotion | undefined {
  // Pulumi takes a key with no namespace to be the project's.
  const key = [`${project}:promotion`, "promotion"].find((each) => each in config);
  // To overlook this one would let a change into production unchecked.
  if (!key && "shiftyard:promotion" in config) {
    throw new ShiftyardError(
      `Stack ${stack}: shiftyard:promotion is not a key of the project ${project}. Write ${project}:promotion.`,
    );
  }
  try {
    return key ? parseConfig(promotionSchema, config[key], "promotion") : undefined;
  } catch (error) {
    if (!(error instanceof ShiftyardError)) throw error;
    throw new ShiftyardError(error.message.replace(/^/gm, () => `Stack ${stack}: `));
  }
}
