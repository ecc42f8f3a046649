// The parts of config that every component with clones has. Each gives them type names of its own.
import { z } from "zod";
import { labelSelector, narrowingList, text } from "../platform/config/values.ts";

const DNS_LABEL = "[a-z0-9]([a-z0-9-]*[a-z0-9])?";
const LABEL_PART = "[A-Za-z0-9]([\\w.-]{0,61}[A-Za-z0-9])?";

export const machineCount = z.int().min(0).max(5000);
export const minutes = z.number().positive().max(1440);
export const objectName = z
  .string()
  .regex(
    /^[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?$/,
    "is not an object's name. Use a-z, 0-9, dots and hyphens.",
  );
const labelKey = z
  .string()
  .regex(
    new RegExp(`^((?=[^/]{1,253}/)${DNS_LABEL}(\\.${DNS_LABEL})*/)?${LABEL_PART}$`),
    "is not a label key, such as example.com/tier.",
  );
const labelValue = z
  .string()
  .regex(new RegExp(`^(${LABEL_PART})?$`), "is not a label value. Use up to 63 letters, digits and -_.");

// zod's own error for a bad key says neither what is wrong nor how to fix it.
export function mapOf<Value extends z.ZodType>(
  keys: z.ZodString,
  values: Value,
): z.ZodRecord<z.ZodString, Value> {
  return z.record(z.string(), values).superRefine((map, context) => {
    for (const key of Object.keys(map)) {
      const error = keys.safeParse(key).error?.issues[0]?.message;
      if (error) context.addIssue(`the key ${JSON.stringify(key)} ${error}`);
    }
  });
}

export const sources = z
  .strictObject({
    names: narrowingList(objectName).describe(
      "Clone exactly these. The clone of a source that leaves this list is deleted.",
    ),
    selector: labelSelector
      .default("")
      .describe("Clone the sets that match this label selector. Narrowing it deletes no clone."),
    exclude: z.array(objectName).default([]).describe("Never clone these, and delete their clones."),
  })
  .refine(
    ({ names, selector, exclude }) => names.length === 0 || (!selector && exclude.length === 0),
    "has names, which is the whole list, so selector and exclude cannot go with it.",
  );

export const replicas = z
  .strictObject(
    {
      perSet: machineCount.optional().describe("The count of every clone."),
      total: machineCount
        .optional()
        .describe("The count of all clones together, spread evenly over their zones."),
      bySource: z
        .record(z.string(), machineCount)
        .default({})
        .describe("The counts of single clones, by the name of their source."),
    },
    {
      error: ({ input }) =>
        typeof input === "number"
          ? `is not a map. Write { perSet: ${input} } or { total: ${input} }.`
          : undefined,
    },
  )
  .refine(
    ({ perSet, total }) => perSet === undefined || total === undefined,
    "has both perSet and total. Keep one.",
  );

export const rootDisk = z.strictObject({
  sizeGiB: z.int().min(20).max(65_536).optional().describe("A worker needs 15 GB for /var alone."),
  type: z
    .string()
    .regex(
      /^(gp[23]|io[12]|standard)$/,
      "is not an EBS type that can boot. Use gp3, gp2, io1, io2 or standard.",
    )
    .optional()
    .describe("The EBS volume type, such as `gp3`."),
  iops: z.int().positive().optional().describe("Provisioned IOPS."),
  kmsKeyArn: text.optional().describe("Encrypts the disk with this key."),
});

export const taint = z.strictObject({
  key: labelKey.describe("The taint's key."),
  value: labelValue.optional().describe("The taint's value."),
  effect: z.enum(["NoSchedule", "PreferNoSchedule", "NoExecute"]).describe("The taint's effect."),
});

export const reclaim = z
  .boolean()
  .default(false)
  .describe(
    "After a lost state file, set this for one `up` to confirm that the MachineSets with this stack's name are its own.",
  );

/** With `rootDisk` and `taint`, the keys that change a source's Machine template. */
export const overrideFields = {
  instanceType: z
    .string()
    .regex(/^[a-z][a-z0-9-]*\.[a-z0-9-]+$/, "is not an instance type, such as m6i.xlarge.")
    .optional()
    .describe("In place of the source's."),
  extraSecurityGroups: z
    .array(text)
    .default([])
    .describe("Security groups besides the source's, by id or by Name tag."),
  tags: mapOf(
    z
      .string()
      .regex(/^(?!aws:).{1,128}$/i, "is not an EC2 tag key. Use up to 128 characters, and no aws: prefix."),
    z.string().max(256),
  )
    .default({})
    .describe("EC2 tags besides the source's."),
  nodeLabels: mapOf(labelKey, labelValue).default({}).describe("Node labels besides the source's."),
};
