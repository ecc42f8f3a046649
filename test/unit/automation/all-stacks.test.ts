// Pulumi Cloud cannot run here, so a script stands in for a `pulumi` that is logged in to it.
import { writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { expect, it, vi } from "vitest";
import { PulumiProject } from "../../../automation/engine/project.ts";
import { useSite } from "../../support/site.ts";

const site = useSite();

async function allOf(names, defaultOrganization = "No Default Org Specified") {
  const dir = site.folder("cloud");
  const script = `#!/bin/sh
case "$1 $2" in
  version*) echo v3.277.0 ;;
  "stack ls") echo '${JSON.stringify(names.map((name) => ({ name })))}' ;;
  "org get-default") echo '${defaultOrganization}' ;;
  *) exit 1 ;;
esac`;
  writeFileSync(join(dir, "pulumi"), script, { mode: 0o755 });
  writeFileSync(join(dir, "Pulumi.yaml"), "name: infra\nruntime: nodejs\n");
  vi.stubEnv("PATH", dir + delimiter + process.env.PATH);
  return (await PulumiProject.open(dir)).chooseStacks("all");
}

it.each([[["dev", "prod"]], [["acme/dev", "acme/prod"]]])(
  "takes all of %j, which one organization has",
  async (names) => {
    expect(await allOf(names)).toEqual(names);
  },
);

it("keeps to the default organization", async () => {
  expect(await allOf(["alice/prod", "dev", "prod"], "acme")).toEqual(["dev", "prod"]);
  expect(await allOf(["acme/infra/prod", "alice/infra/prod"], "acme")).toEqual(["acme/infra/prod"]);
});

it("refuses to choose between a personal prod and acme/prod", async () => {
  await expect(allOf(["prod", "acme/prod"])).rejects.toThrow(
    "belong to several organizations (acme/prod, prod). Choose one with `pulumi org set-default NAME`",
  );
});

it("refuses if the default organization has none of them", async () => {
  await expect(allOf(["acme/prod", "alice/prod"], "other")).rejects.toThrow("several organizations");
});
