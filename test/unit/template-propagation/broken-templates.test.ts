import { describe, expect, test } from "vitest";
import { parseTemplate } from "../../../components/template-propagation/config/template-documents.ts";
import { lintTemplateVm } from "../../../components/template-propagation/sources/templates/lint.ts";
import { isVirtualMachine } from "../../../components/template-propagation/vm/kinds.ts";
import { templateVmsOf } from "../../../components/template-propagation/sources/templates/template-vm.ts";
import { hasShared, sharedDocuments, sharedFiles } from "../../support/shared.ts";
import { A } from "../../support/template-propagation/merge-samples.ts";
import { edit } from "../../support/template-propagation/merging.ts";

function errorsOf(template) {
  const objects = template.objects.filter(isVirtualMachine);
  return templateVmsOf(template).flatMap((each, index) =>
    lintTemplateVm({ ...each, template: "a/b" }, objects[index]),
  );
}

const withParameter = (value, change) => (parts) => {
  parts.template.parameters.push({ name: "P", value });
  change(parts);
};

describe("a Template from which no VM could be made is broken", () => {
  const rack = { rack: "a" };
  test.each(
    [
      [
        ({ vm, spec }) => (vm.spec.template = { metadata: { spec } }),
        "spec.template.metadata.spec belongs directly under spec.template.",
      ],
      [({ vm }) => delete vm.spec.template, "its VirtualMachine has no spec.template."],
      [({ spec }) => delete spec.domain, "its VirtualMachine has no spec.template.spec.domain."],
      [
        ({ domain }) => (domain.nodeSelector = rack),
        "domain.nodeSelector belongs directly under spec.template.spec.",
      ],
      [({ vm }) => (vm.nodeSelector = rack), "nodeSelector belongs directly under spec.template.spec."],
      [({ spec }) => (spec.volumes[1].tolerations = []), "volumes[1].tolerations belongs directly under"],
      [
        ({ domain }) => (domain.rng = {}),
        "domain.rng belongs directly under spec.template.spec.domain.devices.",
      ],
      [({ vm }) => (vm.metadata.labels.annotations = rack), "metadata.labels.annotations must be text."],
      [({ domain }) => (domain.memory = "lots"), 'domain.memory is "lots", and must be a map or a list.'],
      [
        ({ domain }) => (domain.memory.guest = "lots"),
        'domain.memory.guest is "lots", which is not a quantity.',
      ],
      [
        ({ domain }) => (domain.resources = { requests: { memory: "4GB" } }),
        'requests.memory is "4GB", which is not a',
      ],
      [({ domain }) => (domain.memory.guest = "${TYPO}"), 'domain.memory.guest is "${TYPO}", which is not a'],
      [
        withParameter("lots", ({ domain }) => (domain.memory.guest = "${P}")),
        'is "lots", which is not a quantity.',
      ],
      [
        ({ domain }) => (domain.cpu.sockets = "4"),
        'domain.cpu.sockets is "4", and must be a whole number, without quotes.',
      ],
      [({ domain }) => (domain.cpu.sockets = 1.5), "domain.cpu.sockets is 1.5, and must be a whole number"],
      [
        ({ devices }) => (devices.disks[0].bootOrder = "1"),
        'domain.devices.disks[0].bootOrder is "1", and must be',
      ],
      [
        ({ devices }) => (devices.blockMultiQueue = "true"),
        'is "true", and must be true or false, without quotes.',
      ],
      [
        ({ domain }) => (domain.cpu.cores = "${N}"),
        'domain.cpu.cores is "${N}", which always gives text. Write "${{N}}".',
      ],
      [
        withParameter("2", ({ domain }) => (domain.cpu.cores = "${P}")),
        'is "${P}", which always gives text.',
      ],
      [
        ({ spec }) => (spec.volumes = "#cloud-config\npassword: hunter2"),
        "volumes is a long text, and must be",
      ],
    ].map(([change, error]) => [error, change]),
  )("%s", (error, change) => {
    expect(errorsOf(edit(A, change))).toEqual([expect.stringContaining(error)]);
  });
});

describe("a Template is not broken by", () => {
  test.each([
    [
      "a size that each owner must give",
      withParameter(undefined, ({ domain }) => (domain.memory.guest = "${P}Gi")),
    ],
    ["a number from a parameter", withParameter("4", ({ domain }) => (domain.cpu.sockets = "${{P}}"))],
    ["a whole map from a parameter", withParameter(undefined, ({ spec }) => (spec.domain = "${{P}}"))],
    [
      "labels that are named like fields",
      ({ vm }) => Object.assign(vm.metadata.labels, { domain: "a", sockets: "2" }),
    ],
    ["a field of a later KubeVirt", ({ domain }) => (domain.quantum = { qubits: 8, memory: "odd" })],
    ["CPU features", ({ domain }) => (domain.cpu.features = [{ name: "pcid" }])],
    ["nulls from an export", ({ vm }) => (vm.spec.template.metadata.creationTimestamp = null)],
  ])("%s", (_what, change) => {
    expect(errorsOf(edit(A, change))).toEqual([]);
  });

  test.skipIf(!hasShared)("being one of the real releases", () => {
    const files = sharedFiles("kubevirt/templates");
    const errors = files.flatMap((file) =>
      errorsOf(parseTemplate(sharedDocuments(`kubevirt/templates/${file}`)[0], file)).map(
        (error) => `${file}: ${error}`,
      ),
    );
    expect([files.length > 0, errors]).toEqual([true, []]);
  });
});
