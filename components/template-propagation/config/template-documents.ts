// Templates as files and clusters hold them.
import { join } from "node:path";
import { z } from "zod";
import { parseManifest } from "../../platform/config/parse-config.ts";
import { messageOf, ShiftyardError } from "../../platform/errors.ts";
import { filesIn } from "../../platform/files.ts";
import { isObject, type Json, type JsonObject } from "../../platform/json.ts";
import { readDocuments } from "../../platform/yaml.ts";
import { VMS } from "../vm/kinds.ts";
import type { TemplateKind } from "./args.ts";

const stringMap = z.record(z.string(), z.string()).optional();

const templateSchema = z.object({
  metadata: z.object({
    name: z.string().min(1),
    namespace: z.string().optional(),
    labels: stringMap,
    annotations: stringMap,
  }),
  message: z.string().optional(),
  labels: stringMap,
  objects: z.array(z.custom<JsonObject>(isObject, "is not an object.")).optional(),
  parameters: z
    .array(
      z.looseObject({
        name: z.string().regex(/^\w+$/, "is not a parameter name. Use letters, digits and underscores."),
        value: z.string().optional(),
        generate: z.enum(["", "expression"]).optional(),
        required: z.boolean().optional(),
      }),
    )
    .optional(),
});

const { metadata, message, parameters } = templateSchema.shape;
const vmTemplateSchema = z.object({
  metadata,
  spec: z.object({
    virtualMachine: z.custom<JsonObject>(isObject, "must be a VirtualMachine."),
    parameters,
    message,
  }),
});

/**
 * A Template without what a server adds to it, so an `oc get` export reads like the original.
 * A VirtualMachineTemplate reads as the Template that makes the same VM, and also has its `spec` as written.
 */
export type Template = z.output<typeof templateSchema> & { spec?: z.output<typeof vmTemplateSchema>["spec"] };

export function kindOf({ spec }: Template): TemplateKind {
  return spec ? "VirtualMachineTemplate" : "Template";
}

export function parseTemplate(object: unknown, place: string): Template {
  // A parameter's value may be a password that was left unquoted.
  const secret = ["value"];
  try {
    if (!isObject(object) || object.kind !== "VirtualMachineTemplate")
      return parseManifest(templateSchema, object, "", secret);
    const { metadata, spec } = parseManifest(vmTemplateSchema, object, "", secret);
    const vm = { ...spec.virtualMachine, apiVersion: VMS.apiVersion, kind: "VirtualMachine" };
    return { metadata, objects: [vm], parameters: spec.parameters, spec };
  } catch (error) {
    throw new ShiftyardError(messageOf(error).replace(/^/gm, () => `${place}: `));
  }
}

/** The Templates in a file: one, several documents, or a List. `place` is the config key. */
export function readTemplates(path: string, place: string, others: "ignore" | "refuse"): Template[] {
  const templates = templatesIn(path, place, others);
  if (templates.length > 0) return templates;
  throw new ShiftyardError(
    `${place}: ${path} holds no object with kind: Template or VirtualMachineTemplate.`,
  );
}

/** The objects in a file, with each List taken apart. */
export function objectsInFile(path: string, place: string): Json[] {
  return readDocuments(path, place).flatMap(unlist);
}

export function isTemplate(object: Json): object is JsonObject {
  return isObject(object) && (object.kind === "Template" || object.kind === "VirtualMachineTemplate");
}

export function templatesIn(
  path: string,
  place: string,
  others: "ignore" | "refuse",
  objects = objectsInFile(path, place),
): Template[] {
  const other = objects.find((object) => !isTemplate(object));
  if (others === "refuse" && other !== undefined) {
    const what =
      isObject(other) && typeof other.kind === "string" ? `a ${other.kind}` : "something with no kind";
    throw new ShiftyardError(
      `${place}: ${path} holds ${what}, and only Templates are applied. Move it to another file.`,
    );
  }
  // Among the other objects of a bundle, a Template with a misspelt kind would be passed over in silence.
  const misspelt = objects.findIndex(
    (object) => isObject(object) && object.objects && object.kind !== "Template",
  );
  if (misspelt >= 0) {
    throw new ShiftyardError(
      `${place}: ${path}, object ${misspelt + 1}, has \`objects\` as a Template does. Give it \`kind: Template\`.`,
    );
  }
  return objects
    .filter(isTemplate)
    .map((template, index) => parseTemplate(template, `${place}: ${path}, Template ${index + 1}`));
}

/** The Templates in a file, or in the YAML and JSON files directly in a folder. Other objects are passed over. */
export function readBundles(path: string, place: string): Template[] {
  const files = bundlesIn(path, place);
  if (!files) return readTemplates(path, place, "ignore");
  const templates = files.flatMap((file) => templatesIn(file, place, "ignore"));
  if (templates.length > 0) return templates;
  throw new ShiftyardError(
    `${place}: the folder ${path} has no .yaml, .yml or .json file that holds a Template.`,
  );
}

/** The YAML and JSON files directly in a folder. Undefined if the path is no folder. */
export function bundlesIn(path: string, place: string): string[] | undefined {
  return filesIn(path, place)
    ?.filter((name) => /^[^.].*\.(ya?ml|json)$/i.test(name))
    .map((name) => join(path, name));
}

function unlist(document: Json): Json[] {
  if (Array.isArray(document)) return document.flatMap(unlist);
  if (!isObject(document) || !String(document.kind).endsWith("List")) return [document];
  const items = Array.isArray(document.items) ? document.items : [];
  // The items of a typed list carry no kind of their own.
  const kind = String(document.kind).replace(/List$/, "");
  return items.flatMap((item) => unlist(kind && isObject(item) ? { kind, ...item } : item));
}
