import { expect, test } from "vitest";
import { withoutQuotedObjects } from "../../../components/platform/kube/quoted-objects.ts";

const object = JSON.stringify({ spec: { userData: 'password: "Winter&Sun}"\n' } });

test.each([
  ["JSON in a string", JSON.stringify(object), "(omitted)"],
  ["JSON", object, "(omitted)"],
  ["a Go map in a string", '"map[spec:map[password:Winter]]"', "(omitted)"],
  ["a Go map", "map[spec:map[password:Winter]]", "(omitted)"],
  ["a typed Go map", 'map[string]interface {}{"password":"Winter"}', "map[string]interface {}(omitted)"],
  ["a Go struct", 'v1.Volume{Name:"init", UserData:"Winter"}', "v1.Volume(omitted)"],
  ["escaped text", '"Winter\\u0026Sun"', "(omitted)"],
  ["long text", `"${"Winter ".repeat(200_000)}"`, "(omitted)"],
])("a refusal that quotes %s keeps its reason and loses the quote", (_what, quoted, left) => {
  const refusal = (value) => `"web" is invalid: Invalid value: ${value}: unknown field "spec.memroy"`;
  expect(withoutQuotedObjects(refusal(quoted))).toBe(refusal(left));
});

test("names, short values and patterns stay", () => {
  const message = `User "a" cannot: Unsupported value: "ide": should match '^[a-z]{1,3}$', or be one of ["sata"]`;
  expect(withoutQuotedObjects(message)).toBe(message);
});

test("an object that is cut off is omitted to the end", () => {
  expect(withoutQuotedObjects(`denied: ${object.slice(0, -8)}`)).toBe("denied: (omitted)");
});
