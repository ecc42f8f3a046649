import { z } from "zod";
import { labelSelector, namespaceName, narrowingList, seconds, text } from "../../platform/config/values.ts";
import { rulesSchema } from "./rules.ts";
import { holdKind, templateName, vmChoice } from "./values.ts";
import { windowSchema } from "../../platform/config/window.ts";

const rolloutWindow = windowSchema({ window: "RolloutWindowArgs", day: "Weekday" });

const onConflict = z.enum(["keepVm", "useTemplate", "fail"]).meta({ title: "OnConflict" });
const restart = z.enum(["never", "ifRequired", "anyRequired"]);

const link = z
  .strictObject({
    selector: labelSelector.describe("A label selector for VMs."),
    template: templateName.describe("`namespace/name` of their Template."),
    override: z
      .boolean()
      .default(false)
      .describe("The link wins over a VM's own label. This also moves VMs to a Template's successor."),
  })
  .meta({ title: "TemplateLinkArgs" });

const reach = z
  .strictObject({
    template: templateName.describe(
      "`namespace/name` of a Template outside `openshift`, or `namespace/*` for all that are there.",
    ),
    namespaces: z
      .array(
        z
          .string()
          .refine(
            (name) => name === "*" || namespaceName.safeParse(name).success,
            'is not a namespace name. Use a-z, 0-9 and hyphens, or "*" for all.',
          ),
      )
      .min(1)
      .describe('Other namespaces whose VMs may follow it, or `"*"` for all.'),
  })
  .meta({ title: "TemplateReachArgs" });

const instancetypes = z
  .strictObject({
    names: narrowingList(text).describe("Only instancetypes and preferences with these names."),
    selector: labelSelector
      .default("")
      .describe("Only instancetypes and preferences that match this label selector."),
  })
  .meta({ title: "InstancetypesArgs" });

const vms = z
  .strictObject({
    namespaces: narrowingList(namespaceName).describe("Only VMs in these namespaces."),
    selector: labelSelector.default("").describe("Only VMs that match this label selector."),
    includeManaged: z
      .array(z.enum(["controller", "gitops", "import"]).meta({ title: "VmManager" }))
      .default([])
      .describe("Write VMs although a controller (a pool), Argo CD or Flux, or an MTV import manages them."),
  })
  .meta({ title: "VmScopeArgs" });

const policy = z
  .strictObject({
    ...vmChoice,
    allow: z.array(holdKind).default([]).describe("Further kinds of held change to let through."),
    ignore: z
      .array(
        z
          .string()
          .regex(
            /^[^\s,*]+$/,
            "is not one path. Write it as the plan prints it, such as domain.devices.tpm.",
          ),
      )
      .max(100)
      .default([])
      .describe("Paths whose changes are neither carried nor held. Write them as the plan prints them."),
    onConflict: onConflict.optional().describe("Replaces `onConflict` for these VMs."),
    restart: restart.optional().describe("Replaces `rollout.restart` for these VMs."),
    window: rolloutWindow.optional().describe("Replaces `rollout.window` for these VMs."),
  })
  .refine(
    ({ allow, ignore, onConflict, restart, window }) =>
      allow.length + ignore.length > 0 || onConflict || restart || window,
    {
      error: "sets nothing. Add allow, ignore, onConflict, restart or window.",
    },
  )
  .meta({ title: "PolicyArgs" });

const rollout = z
  .strictObject({
    restart: restart
      .default("never")
      .describe(
        "`ifRequired` restarts running VMs for which KubeVirt says a change needs it. `anyRequired` also restarts those that need it for any other reason.",
      ),
    canary: z
      .int()
      .min(0)
      .default(1)
      .describe(
        "How many running VMs must survive each change, one after the other, before any other VM is written.",
      ),
    soakSeconds: z
      .number()
      .min(0)
      .max(24 * 3600)
      .default(30)
      .describe("How long a canary must stay healthy."),
    onFailure: z
      .enum(["rollBack", "leave"])
      .default("rollBack")
      .describe("Whether a VM that does not come back is rolled back, or left as it is."),
    retry: z
      .int()
      .min(1)
      .optional()
      .describe("Give it another number to try the changes that have failed once more."),
    separateBy: z
      .string()
      .regex(/^([a-z0-9.-]+\/)?[\w.-]+$/, "is not a label's key. Write only the key, such as app.")
      .optional()
      .describe(
        "A label of VMs. Those of one namespace that have the same value are never restarted together.",
      ),
    batchSize: z
      .int()
      .min(1)
      .default(3)
      .describe("How many running VMs are updated live or restarted at a time, over the whole stack."),
    maxFailures: z
      .int()
      .min(1)
      .default(1)
      .describe("The rollout stops when this many VMs have not come back."),
    timeoutSeconds: seconds
      .default(600)
      .describe("How long a VM may take to come back, on top of its own grace period."),
    concurrency: z
      .int()
      .min(1)
      .max(64)
      .optional()
      .describe(
        "The most requests for VMs at a time. If unset: 8, and up to 32 writes while the server keeps up with them.",
      ),
    window: rolloutWindow
      .optional()
      .describe("When restarts and live changes may begin. If unset: at any time."),
  })
  .meta({ title: "RolloutArgs" });

export const templatePropagationSchema = z
  .strictObject({
    kinds: z
      .array(z.enum(["Template", "VirtualMachineTemplate"]).meta({ title: "TemplateKind" }))
      .optional()
      .describe(
        "The kinds of Template to follow: OpenShift's, KubeVirt's, both or none. If unset: `[Template]`.",
      ),
    namespaces: z
      .array(namespaceName)
      .optional()
      .describe("Where Templates are read. If unset: `openshift`, or nowhere if `files` is set."),
    names: narrowingList(text).describe("Narrows the Templates in `namespaces` to these names."),
    selector: labelSelector
      .default("")
      .describe("Narrows the Templates in `namespaces` by a label selector."),
    files: z.array(text).optional().describe("Files with Templates that this stack applies itself."),
    filesNamespace: namespaceName
      .optional()
      .describe(
        "The namespace of Templates in `files` that name none. If unset: the only entry of `namespaces`.",
      ),
    adopt: z.boolean().default(false).describe("Take over a Template in `files` that exists already."),
    reclaim: z
      .boolean()
      .default(false)
      .describe(
        "After a lost state file, set this for one `up` to confirm that the Templates with this stack's name are its own.",
      ),
    history: z
      .array(text)
      .default([])
      .describe(
        "Files, or folders of them, with earlier releases of the Templates: single Templates, Lists or release bundles.",
      ),
    adoptUnknown: z
      .boolean()
      .default(false)
      .describe("Adopt VMs whose release is unknown as if they were made today."),
    recordOnly: z
      .boolean()
      .default(false)
      .describe("Only record each VM's base. Every change is shown as held, and no VM is restarted."),
    links: z
      .array(link)
      .default([])
      .describe("Ties VMs that name no Template, or no Template namespace, to a Template."),
    reach: z
      .array(reach)
      .default([])
      .describe("Lets a Template reach VMs outside its own namespace, without narrowing any other."),
    instancetypes: instancetypes
      .optional()
      .describe(
        "Moves VMs to the newest revisions of their instancetypes and preferences. `{}` follows all. If unset: none.",
      ),
    rules: rulesSchema
      .default([])
      .describe(
        "Changes to any VMs that a rule chooses. Rules win over Templates, and a later rule over an earlier.",
      ),
    vms: vms.prefault({}).describe("Narrows the VMs."),
    onConflict: onConflict
      .default("keepVm")
      .describe("What to do where both the template and a VM's owner have changed a field."),
    allow: z.array(holdKind).default([]).describe("Kinds of held change to let through."),
    policies: z
      .array(policy)
      .default([])
      .describe("Settings for some of the VMs. Each entry that matches a VM applies, in order."),
    rollout: rollout.prefault({}).describe("How fast VMs are changed, and whether they are restarted."),
  })
  .refine(({ files, namespaces, kinds }) => files?.length !== 0 || namespaces || kinds?.length === 0, {
    path: ["files"],
    error:
      "is empty, so this stack would follow every Template in openshift. Add a file, or set namespaces: [] to follow none, or namespaces: [openshift] to follow those.",
  })
  .describe(
    "Carries Template changes to the KubeVirt VMs made from them, and keeps what their owners changed.",
  )
  .meta({ title: "TemplatePropagationArgs" });

export type Spec = z.output<typeof templatePropagationSchema>;
