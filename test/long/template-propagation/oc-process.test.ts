import { describe, expect, test } from "vitest";
import { adopted, edit, propagate } from "../../support/template-propagation/merging.ts";
import { expectAgreement, givenFor, processedVm, realTemplate } from "../../support/oc-process.ts";
import { hasShared, sharedFiles } from "../../support/shared.ts";
import { useSite } from "../../support/site.ts";

const site = useSite();

describe.skipIf(!hasShared)("real Templates", () => {
  test("processing agrees with oc process on each", async () => {
    const files = sharedFiles("kubevirt/templates");
    expect(files).toHaveLength(20);
    for (const template of files.map(realTemplate)) await expectAgreement(site, template, givenFor(template));
  });

  test("a release with no spec change restarts nothing", () => {
    const b = realTemplate("rhel9-server-small.v0.26.0.yaml");
    const next = edit(b, ({ vm }) => (vm.metadata.labels["vm.kubevirt.io/template.version"] = "v0.27.0"));
    return processedVm(site, b, "any", "vm").then((vm) => {
      const plan = propagate({ ...adopted(vm, b), status: { created: true } }, next);
      expect(plan).toMatchObject({ action: "update", restart: { due: false } });
    });
  });
});
