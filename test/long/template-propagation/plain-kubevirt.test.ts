// A cluster that has KubeVirt and no OpenShift.
import { expect, test } from "vitest";
import { TEMPLATES, VM_TEMPLATES } from "../../../components/template-propagation/vm/kinds.ts";
import { CRDS } from "../../../sandbox/kubevirt/crds.ts";
import { asVmTemplate } from "../../../sandbox/kubevirt/samples.ts";
import { until } from "../../../sandbox/site.ts";
import {
  memory,
  moreMemory,
  Scenario,
  startVirtualization,
} from "../../support/template-propagation/fleet.ts";
import { edit } from "../../support/template-propagation/merging.ts";
import { refusal } from "../../support/template-propagation/propagation-stack.ts";
import { useSite } from "../../support/site.ts";

const site = useSite();

test("plain KubeVirt 1.8, with only v1alpha1 and no OpenShift, works unless Templates are asked for", async () => {
  const { cluster: plain } = await startVirtualization(site, ["vmTemplates", "instancetypes"]);
  const scenario = await Scenario.create(plain, "plain", { kinds: ["VirtualMachineTemplate"] });
  const crd = await plain.api.get(CRDS, { name: "virtualmachinetemplates.template.kubevirt.io" });
  const versions = crd.spec.versions.map((version) => ({ ...version, served: version.name === "v1alpha1" }));
  await plain.api.patch(CRDS, crd.metadata, { spec: { versions } });
  await plain.api.delete(CRDS, { name: "templates.template.openshift.io" });
  for (const kind of [TEMPLATES, VM_TEMPLATES[0]])
    await until(`${kind.apiVersion} to go`, () =>
      plain.api.list(kind).then(
        () => false,
        ({ status }) => status === 404,
      ),
    );
  await plain.apply(asVmTemplate(scenario.template, "v1alpha1"));
  await scenario.add(["a"]);
  await scenario.up();
  await plain.apply(asVmTemplate(edit(scenario.template, moreMemory), "v1alpha1"));
  await scenario.up();
  expect(await scenario.each(memory)).toEqual({ a: "4Gi" });
  scenario.stack.args = { instancetypes: {} };
  expect((await scenario.preview()).output).toContain("no instancetype or preference is selected");
  scenario.configure({ kinds: ["Template", "VirtualMachineTemplate"] });
  expect(await refusal(scenario.preview())).toContain("leave Template out of templatePropagation.kinds");
});
