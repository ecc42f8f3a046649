import { beforeAll, expect, test } from "vitest";
import { PARTS, Sandbox } from "../../sandbox/sandbox.ts";
import { Unavailable } from "../../sandbox/site.ts";
import { ensureKubernetesPlugin } from "../../toolchain/pulumi.ts";
import { expectReleasedNames } from "../support/released-names.ts";
import { useSite } from "../support/site.ts";

const site = useSite();
beforeAll(() => ensureKubernetesPlugin());

test("one up of the sandbox stack converges every component, and destroy leaves what was not the stack's", async (context) => {
  const sandbox = await Sandbox.start(site);
  const parts = await Promise.all(PARTS.map((part) => sandbox.add(part)));
  const missing = parts.find((part) => part instanceof Unavailable);
  if (missing) context.skip(missing.message);
  const { project } = sandbox;
  await project.configure(Object.assign({}, ...parts), "sandbox");
  const specs = async () => {
    const { stdout } = await project.must("oc", "get", "vm,machinesets", "-A", "-o", "json");
    return JSON.parse(stdout).items.map(({ metadata, spec }) => [metadata.uid, spec]);
  };
  const before = await specs();

  const { output } = await project.must("pulumi", "up", "--yes");
  expect(output).toMatch(/masters may now start/i);
  expect(
    (await project.must("ansible", "-i", "inventory.yaml", "-m", "ping", "new_workers")).output.match(
      /pong/g,
    ),
  ).toHaveLength(3);
  await project.preview("--expect-no-changes");

  // Stacks in the field hold these. A change here replaces their resources.
  const { resources } = JSON.parse(await project.state()).deployment;
  const ours = resources.filter(({ urn }) => !/::default|pulumi:Stack::/.test(urn));
  const contract = ours.map(({ urn, inputs }) =>
    [
      urn.split("::shiftyard::")[1],
      /runtime"\)\("(.*?)"/.exec(JSON.stringify(inputs ?? {}).replaceAll("\\", ""))?.[1],
    ]
      .join(" ")
      .trim(),
  );
  expectReleasedNames("resource-names.txt", contract);
  const outputs = Object.entries(await project.outputs()).flatMap(([key, section]) =>
    Object.keys(section).map((name) => `${key}.${name}`),
  );
  expectReleasedNames("stack-outputs.txt", outputs);

  await project.destroy();
  expect(await specs()).toEqual(before);
  expect((await project.must("virsh", "-q", "list --all; vol-list default")).stdout.trim()).toBe("");
});
