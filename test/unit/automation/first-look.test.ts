import { join } from "node:path";
import { execaNode } from "execa";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { stackFileText } from "../../../automation/fleet/suggestion.ts";
import { Linker } from "../../../components/template-propagation/sources/templates/links.ts";
import { sentenceOf } from "../../../components/template-propagation/vm/reasons/reasons.ts";
import { CHECKOUT } from "../../../toolchain/cache.ts";
import { useSite } from "../../support/site.ts";

const site = useSite();
const SECTION = "shiftyard:templatePropagation";

test("status without a stack loads nothing of Pulumi", async () => {
  const hook = `import { registerHooks } from "node:module";
    registerHooks({ load: (url, context, next) => (console.log(url), next(url, context)) });`;
  const args = ["status", "--kubeconfig", join(site.dir, "missing")];
  const { stdout, stderr } = await execaNode(join(CHECKOUT, "bin/shiftyard.cjs"), args, {
    nodeOptions: ["--import", `data:text/javascript,${encodeURIComponent(hook)}`],
    reject: false,
  });
  expect(stderr).toContain("missing");
  expect(stdout).toContain("inspect/first-look.ts");
  expect(stdout.split("\n").filter((url) => url.includes("@pulumi"))).toEqual([]);
}, 60_000);

test.each(["1.1", "1.2"])("namespaces stay text in the config to paste, read as YAML %s", (version) => {
  const namespaces = ["no", "null", "123", "1e3", "0x1f", "0o7", "2024-01-01"];
  expect(parse(stackFileText({ namespaces }, {}), { version }).config[SECTION].namespaces).toEqual(
    namespaces,
  );
});

test("the config to paste warns where reach opens a Template to tenants", () => {
  const reach = [{ template: "golden/db", namespaces: ["shop"] }];
  expect(stackFileText({ namespaces: ["golden"], reach }, {})).toMatch(/# Check these: .*\n +reach:/);
});

test.each(["db", 'db, namespaces: ["*"] } #', "a: b", "it's"])(
  "the hint for a VM that names the Template %j opens only that one, to its own namespace",
  (name) => {
    const annotations = { "vm.kubevirt.io/template": name, "vm.kubevirt.io/template.namespace": "golden" };
    const linker = new Linker(["golden/db"], { links: [], vmNamespaces: [] });
    const { problem } = linker.resolve({ namespace: "shop", name: "vm", annotations });
    expect(parse(sentenceOf(problem).split("add to reach: ")[1])).toEqual({
      template: `golden/${name}`,
      namespaces: ["shop"],
    });
  },
);
