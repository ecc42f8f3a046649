// An OpenShift Template from a file, as the stack applies it.
import type { Template } from "../../config/template-documents.ts";
import type { Metadata } from "../../../platform/kube/objects.ts";

const PARAMETER_FIELDS = ["name", "displayName", "description", "value", "generate", "from", "required"];

const OWNER = "operator-sdk/primary-resource";
const OWNER_TYPE = "operator-sdk/primary-resource-type";
const TYPE_LABEL = "template.kubevirt.io/type";
const APP_LABEL = /^app\.kubernetes\.io\/(managed-by|name|component|part-of|version)$/;

export const OPERATOR_ANNOTATIONS = [OWNER, OWNER_TYPE];

/** Whether the SSP operator, which ships the stock Templates, takes this one for its own. */
export function isOperators({ annotations }: Pick<Metadata, "annotations">): boolean {
  return annotations?.[OWNER_TYPE] === "SSP.ssp.kubevirt.io";
}

/**
 * Without the marks that an export of a stock Template has. For these the operator would deprecate the copy, and
 * delete it along with itself. The console lists a Template of the type `vm` as a user's own.
 */
export function withoutOperatorMarks(metadata: Template["metadata"]): Template["metadata"] {
  const { labels = {}, annotations = {}, ...rest } = metadata;
  const isExport = labels["app.kubernetes.io/managed-by"] === "ssp-operator";
  const ownLabels = filtered(labels, (key) => !isExport || !APP_LABEL.test(key));
  if (ownLabels[TYPE_LABEL] === "base") ownLabels[TYPE_LABEL] = "vm";
  return {
    ...rest,
    ...(Object.keys(ownLabels).length > 0 && { labels: ownLabels }),
    annotations: filtered(
      annotations,
      (key) => !isOperators(metadata) || !OPERATOR_ANNOTATIONS.includes(key),
    ),
  };
}

/**
 * Without what OpenShift does not store: empty values outside `objects`, and a parameter's unknown fields. The
 * Kubernetes provider would add them again in every run.
 */
export function asStored({ metadata, objects, message, labels = {}, parameters = [] }: Template): Template {
  const stored = parameters.map((parameter) =>
    filtered(parameter, (key) => PARAMETER_FIELDS.includes(key) && Boolean(parameter[key])),
  );
  return {
    metadata,
    ...(objects && { objects }),
    ...(message && { message }),
    ...(Object.keys(labels).length > 0 && { labels }),
    ...(stored.length > 0 && { parameters: stored }),
  };
}

function filtered<T extends object>(object: T, keeps: (key: string) => boolean): T {
  return Object.fromEntries(Object.entries(object).filter(([key]) => keeps(key))) as T;
}
