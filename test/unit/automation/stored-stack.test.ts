import { expect, test } from "vitest";
import { readStoredStacks } from "../../../automation/fleet/stored-stack.ts";
import { resolveConfig } from "../../../components/template-propagation/config/resolve.ts";
import stored from "../../fixtures/format-3/template-args.json";

const projectWith = (value) => ({
  name: "machines",
  read: async () => ({ config: { "machines:templatePropagation": { value } }, resources: [] }),
  path: (path) => path,
  cluster: (ref) => ref,
});

test("the args that status reads from a stack pass the component's own check", async () => {
  const [{ name, args }] = await readStoredStacks(projectWith('{"policies":[{"allow":["tpm"]}]}'), "prod");
  expect(resolveConfig(name, args, {})).toMatchObject({
    vms: { namespaces: [] },
    policies: [{ selector: "" }],
  });
});

test("status refuses a section with nothing under it, as the program does", async () => {
  await expect(readStoredStacks(projectWith(""), "prod")).rejects.toThrow(
    "templatePropagation: has no value.",
  );
});

test("a program of one's own is read by the args that its last up stored, and a given login replaces its own", async () => {
  const project = { ...projectWith(""), read: async () => ({ config: {}, resources: [stored] }) };
  expect(await readStoredStacks(project, "prod")).toMatchObject([
    { name: "fleet", args: { allow: ["firmware"], cluster: { context: "prod" } } },
  ]);
  const [{ args }] = await readStoredStacks(project, "prod", { kubeconfig: "mine" });
  expect(args.cluster).toEqual({ kubeconfig: "mine" });
});
