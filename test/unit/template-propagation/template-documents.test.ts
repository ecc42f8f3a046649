import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { stringify } from "yaml";
import { readTemplates } from "../../../components/template-propagation/config/template-documents.ts";
import { sampleTemplate } from "../../../sandbox/kubevirt/samples.ts";
import { useSite } from "../../support/site.ts";

const site = useSite();
const [A, B] = [sampleTemplate("a"), sampleTemplate("b")];
const ROLE = { kind: "Role", metadata: { name: "viewer" } };

function namesIn(documents, others = "ignore") {
  const path = join(site.folder("bundle"), "bundle.yaml");
  writeFileSync(path, documents.map((document) => stringify(document)).join("---\n"));
  return readTemplates(path, "history[0]", others).map(({ metadata }) => metadata.name);
}

test.each([
  ["several documents", [A, ROLE, B]],
  ["a List", [{ kind: "List", items: [A, ROLE, B] }]],
  [
    "a typed list, whose items have no kind",
    [{ kind: "TemplateList", items: [A, B].map(({ kind, ...rest }) => rest) }],
  ],
])("finds the Templates of a release in %s", (_form, documents) => {
  expect(namesIn(documents)).toEqual(["a", "b"]);
});

test.each(["TEMPLATE", undefined])("does not pass over a Template whose kind is %s", (kind) => {
  expect(() => namesIn([A, { ...B, kind }])).toThrow(/object 2, .* `kind: Template`/);
});

test("refuses other objects in a file that the stack applies", () => {
  expect(() => namesIn([A, ROLE], "refuse")).toThrow("holds a Role");
});
