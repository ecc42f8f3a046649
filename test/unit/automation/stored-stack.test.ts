import { expect, test } from "vitest";
import { readStoredStack } from "../../../automation/fleet/stored-stack.ts";
import { resolveConfig } from "../../../components/template-propagation/config/resolve.ts";

const projectWith = (value) => ({
  name: "machines",
  read: async () => ({ config: { "machines:templatePropagation": { value } }, resources: [] }),
  path: (path) => path,
  cluster: (ref) => ref,
});

test("the args that status reads from a stack pass the component's own check", async () => {
  const { name, args } = await readStoredStack(projectWith('{"policies":[{"allow":["tpm"]}]}'), "prod");
  expect(resolveConfig(name, args, {})).toMatchObject({
    vms: { namespaces: [] },
    policies: [{ selector: "" }],
  });
});

test("status refuses a section with nothing under it, as the program does", async () => {
  await expect(readStoredStack(projectWith(""), "prod")).rejects.toThrow(
    "templatePropagation: has no value.",
  );
});
