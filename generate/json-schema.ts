import { fieldsOf, inner, type Schema, SECTIONS } from "./sections.ts";

/** Any value may be a secret, which a stack file writes as `secure: ...`. */
function allowingSecrets(schema: Schema): Schema {
  const items = inner(schema.items);
  const values = inner(schema.additionalProperties);
  const fields = fieldsOf(schema).map(([key, field]) => [key, allowingSecrets(field)] as const);
  if (schema.anyOf) return { ...schema, anyOf: schema.anyOf.map(allowingSecrets) };
  if (items) return { ...schema, items: allowingSecrets(items) };
  if (values) return { ...schema, additionalProperties: allowingSecrets(values) };
  if (fields.length > 0) return { ...schema, properties: Object.fromEntries(fields) };
  const { description, ...plain } = schema;
  return { description, anyOf: [plain, { $ref: "#/definitions/secret" }] };
}

export function jsonSchema(): Schema {
  const keys = SECTIONS.map(([key, section]) => [`shiftyard:${key}`, allowingSecrets(section)] as const);
  return {
    $schema: "http://json-schema.org/draft-07/schema#",
    title: "A Shiftyard stack file",
    type: "object",
    properties: {
      config: {
        type: "object",
        properties: Object.fromEntries(keys),
        // Other projects' keys, such as aws:region, are theirs to check.
        patternProperties: { "^(?!shiftyard:)": {} },
        additionalProperties: false,
      },
    },
    definitions: {
      secret: { type: "object", required: ["secure"], properties: { secure: { type: "string" } } },
    },
  };
}
