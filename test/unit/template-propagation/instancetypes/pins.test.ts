import { expect, test } from "vitest";
import { pinOf } from "../../../../components/template-propagation/sources/instancetypes/pins.ts";

const OWN = "web-small-v1beta1-uid-1";
const ref = { name: "small", controllerRevisionRef: { name: OWN } };

function vm({ revisionName, status, manager, annotation, ...matcher }) {
  const fieldsV1 = { "f:spec": { "f:instancetype": { "f:revisionName": {} } } };
  return {
    metadata: {
      name: "web",
      annotations: { "shiftyard/revisions": annotation },
      managedFields: [manager].flat().map((each) => ({ manager: each, fieldsV1 })),
    },
    spec: { instancetype: { name: "small", revisionName, ...matcher } },
    status: { instancetypeRef: status },
  };
}

test.each([
  ["in the status is KubeVirt's", { status: ref }, false],
  ["in the spec from 1.5 on is the owner's", { status: ref, revisionName: OWN, manager: "helm" }, true],
  [
    "that an upgrade left in the spec is KubeVirt's",
    { status: ref, revisionName: OWN, manager: "virt-controller" },
    false,
  ],
  [
    "that an upgrade left, and that the owner applies too, is the owner's",
    { status: ref, revisionName: OWN, manager: ["virt-controller", "kubectl"] },
    true,
  ],
  [
    "that an interrupted run left is Shiftyard's",
    { status: ref, revisionName: OWN, annotation: `other,${OWN}` },
    false,
  ],
  ["in the spec up to 1.4 is KubeVirt's", { revisionName: OWN }, false],
  ["that was edited in up to 1.4 is the owner's", { revisionName: OWN, manager: "kubectl-edit" }, true],
  ["with a name of its own up to 1.4 is the owner's", { revisionName: "golden" }, true],
])("a pin %s", (_, given, chosenByOwner) => {
  expect(pinOf(vm(given), "instancetype")).toEqual({ name: given.revisionName ?? OWN, chosenByOwner });
});

test.each([{ name: "large" }, { kind: "VirtualMachineInstancetype" }])(
  "the status's pin does not count once the spec says %j",
  (matcher) => {
    expect(pinOf(vm({ status: ref, ...matcher }), "instancetype")).toBeUndefined();
  },
);
