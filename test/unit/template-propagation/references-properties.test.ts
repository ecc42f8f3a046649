import * as fc from "fast-check";
import { expect, test } from "vitest";
import { substitute } from "../../../components/template-propagation/sources/templates/parameters/substitute.ts";
import { sampleTemplate, vmFrom } from "../../../sandbox/kubevirt/samples.ts";
import { propagateBeside } from "../../support/template-propagation/listings.ts";
import {
  adopted,
  ALL_HOLDS,
  comparable,
  domainOf,
  edit,
  specOf,
} from "../../support/template-propagation/merging.ts";

const RUNS = { seed: 20261, numRuns: process.env.SHIFTYARD_SOAK ? 400 : 20 };
const oneOf = (...values) => fc.constantFrom(...values);
const ALL = { allow: ALL_HOLDS };

// Releases of a made-up Template that makes every object which its VM needs, and a Service.
const releases = fc
  .record({
    memory: oneOf("2Gi", "4Gi"),
    selectedBy: oneOf("role", "example.com/vm"),
    value: oneOf("${NAME}", "vm-${NAME}"),
    outerRole: fc.boolean(),
    init: oneOf(undefined, "${NAME}-init", "${NAME}-userdata"),
    settings: oneOf(undefined, "${NAME}-settings", "${SETTINGS}"),
    network: oneOf(undefined, "${NAME}-lan"),
  })
  .map((traits) =>
    edit(sampleTemplate(), ({ template, vm, spec, domain, devices }) => {
      const add = (kind, name, rest = {}) => template.objects.push({ kind, metadata: { name }, ...rest });
      template.parameters.push({ name: "SETTINGS", value: "shared-settings" });
      domain.memory.guest = traits.memory;
      const selector = { [traits.selectedBy]: traits.value };
      Object.assign(vm.spec.template.metadata.labels, selector);
      if (traits.outerRole) vm.metadata.labels.role = traits.value;
      add("Service", "${NAME}", { spec: { selector } });
      if (traits.init) {
        spec.volumes[1].cloudInitNoCloud = { secretRef: { name: traits.init } };
        add("Secret", traits.init);
      } else spec.volumes[1].cloudInitNoCloud = { userData: "#cloud-config\n" };
      if (traits.settings) {
        devices.disks.push({ name: "settings", disk: {} });
        spec.volumes.push({ name: "settings", configMap: { name: traits.settings } });
        add("ConfigMap", traits.settings);
      }
      if (traits.network) {
        devices.interfaces.push({ name: "lan", bridge: {} });
        spec.networks.push({ name: "lan", multus: { networkName: traits.network } });
        add("NetworkAttachmentDefinition", traits.network);
      }
    }),
  );
const laterReleases = fc.array(releases, { minLength: 1, maxLength: 3 });

const made = (template) => adopted(vmFrom(template, "team/web"), template);
const otherObjects = ({ objects }) =>
  substitute(objects.slice(1), new Map(Object.entries({ NAME: "web", SETTINGS: "shared-settings" })));
const namesIn = (vm) =>
  [...specOf(vm).volumes, ...specOf(vm).networks].flatMap(
    (each) =>
      each.cloudInitNoCloud?.secretRef?.name ?? each.configMap?.name ?? each.multus?.networkName ?? [],
  );

test("a VM never names a missing object or leaves its Service, with or without the right to look", async () => {
  const property = fc.asyncProperty(releases, laterReleases, fc.boolean(), async (first, later, mayLook) => {
    const objects = otherObjects(first);
    let vm = made(first);
    for (const release of later) {
      ({ vm } = await propagateBeside(mayLook ? objects : undefined, vm, release, ALL));
      expect(objects.map(({ metadata }) => metadata.name)).toEqual(expect.arrayContaining(namesIn(vm)));
      expect(vm.spec.template.metadata.labels).toMatchObject(objects[0].spec.selector);
      expect(domainOf(vm).memory).toEqual(domainOf(release.objects[0]).memory);
      expect((await propagateBeside(mayLook ? objects : undefined, vm, release, ALL)).patch).toBeUndefined();
    }
  });
  await fc.assert(property, RUNS);
});

test("once its objects exist, a VM ends equal to a fresh one, whatever was held on the way", async () => {
  const property = fc.asyncProperty(releases, laterReleases, async (first, later) => {
    let vm = made(first);
    for (const release of later) ({ vm } = await propagateBeside(otherObjects(first), vm, release, ALL));
    const last = later.at(-1);
    ({ vm } = await propagateBeside(otherObjects(last), vm, last, ALL));
    expect(comparable(vm)).toEqual(comparable(vmFrom(last, "team/web")));
  });
  await fc.assert(property, RUNS);
});
