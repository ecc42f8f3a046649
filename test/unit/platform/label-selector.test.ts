import { expect, test } from "vitest";
import { parseSelector, selects } from "../../../components/platform/kube/label-selector.ts";

test.each([
  ["", true],
  ["a=1,b", true],
  ["a==1, !c", true],
  ["a!=1", false],
  ["c!=1", true],
  ["a in (1, 2),b notin (x)", true],
  ["c in (1)", false],
  ["constructor", false],
  ["a>0,a<2", true],
  ["a>1", false],
  ["b<1", false],
  ["a>x", undefined],
  ["a=(", undefined],
  ["!a=1", undefined],
])("the selector %j gives %s", (text, expected) => {
  expect(parseSelector(text) && selects(parseSelector(text), { a: "1", b: "" })).toBe(expected);
});
