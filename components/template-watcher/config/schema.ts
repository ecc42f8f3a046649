import { z } from "zod";
import { namespaceName, text } from "../../platform/config/values.ts";

export const templateWatcherSchema = z
  .strictObject({
    image: text.describe("The image, built from Shiftyard's Containerfile."),
    namespace: namespaceName
      .default("shiftyard")
      .describe("An existing namespace for the watcher. A change replaces all its objects."),
    name: z
      .string()
      .regex(/^[a-z0-9]([a-z0-9-]{0,48}[a-z0-9])?$/, "is not a name. Use up to 50 of a-z, 0-9 and hyphens.")
      .default("shiftyard-watcher")
      .describe("The name of its objects. A change replaces them."),
    // Any map here, so that programs may pass a `Record<string, unknown>`. resolve.ts checks its content.
    propagation: z
      .record(z.string(), z.unknown())
      .default({})
      .describe(
        "What it follows: a `templatePropagation` section without `files`. Its rights follow from this.",
      ),
    maxRunningVms: z
      .int()
      .min(0)
      .default(50)
      .describe("A Template that would change more running VMs than this changes none."),
    maxRunningVmsPerRun: z
      .int()
      .min(0)
      .default(100)
      .describe(
        "A run that would change the spec of more running VMs than this, over all Templates, changes none.",
      ),
    resyncSeconds: z
      .int()
      .min(0)
      .default(600)
      .describe("The pause between runs that no event asks for, or 0 for none."),
    storageClass: text
      .optional()
      .describe(
        "The class of the volume for its state, if not the cluster's default. A change replaces the volume.",
      ),
    storageGiB: z.int().min(1).max(1024).default(1).describe("The size of that volume."),
    memoryGiB: z.number().min(0.5).max(1024).default(2).describe("The pod's memory limit."),
    waitForReady: z
      .boolean()
      .default(true)
      .describe("Whether `up` waits until the watcher has passed its first preview."),
    reclaim: z
      .boolean()
      .default(false)
      .describe(
        "After a lost state file, set this for one `up` to confirm that the watcher with this stack's name is its own.",
      ),
  })
  .describe("Runs `shiftyard watch` in the cluster, with only the rights that it needs.")
  .meta({ title: "TemplateWatcherArgs" });
