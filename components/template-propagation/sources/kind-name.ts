/** It is in the published types, which must not import the sources themselves. */
export type SourceKindName = "templates" | "instancetypes" | "rules";
