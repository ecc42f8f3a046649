import { execaSync } from "execa";
import { expect, test } from "vitest";
import { adviceLines } from "../../../components/template-propagation/report/text/advice.ts";
import { remediesFor } from "../../../components/template-propagation/vm/reasons/reasons.ts";

const remedies = remediesFor("noTemplate", { vm: "shop/billing" });
const lines = adviceLines(remedies, 4);

test("the advice for an unlinked VM fits 100 columns, with each piece of config whole on its line", () => {
  expect(lines.filter((line) => line.length > 100)).toEqual([]);
  expect(lines).toContain("       { selector: LABEL=VALUE, template: NAMESPACE/TEMPLATE }");
});

test("a shell reads a command of two lines as it would read the one", () => {
  const pasted = lines.slice(0, 2).join("\n").replace("-> ", "");
  expect(pasted).toContain("\\\n");
  expect(execaSync("sh", ["-c", `echo ${pasted}`]).stdout).toBe(
    "oc label vm billing -n shop vm.kubevirt.io/template=TEMPLATE vm.kubevirt.io/template.namespace=NAMESPACE",
  );
});

test("a command with long names is not broken where a shell would end it", () => {
  const [name, namespace] = ["n", "s"].map((letter) => letter.repeat(63));
  expect(adviceLines(remediesFor("managed", { vm: `${namespace}/${name}` }))).toEqual([
    "-> to write this VM alone:",
    `   oc label vm ${name} -n ${namespace} shiftyard/propagate=true`,
  ]);
});
