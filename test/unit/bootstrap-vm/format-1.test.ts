// The fixtures were saved from a real run. Never regenerate them: users' stacks hold the same.
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { expect, test } from "vitest";
import { definitionDrift, domainXml, readMetadata } from "../../../components/libvirt/domains/domain-xml.ts";
import { changedKeys } from "../../../components/bootstrap-vm/plan/desired-vm.ts";
import { domainUuid } from "../../../components/libvirt/names.ts";
import { Element } from "../../../components/libvirt/xml.ts";
import { sampleVm } from "../../support/libvirt/bootstrap-samples.ts";

const fixture = (name) => readFileSync(join(import.meta.dirname, "../../fixtures/format-1", name), "utf8");
const RESOURCES = JSON.parse(fixture("bootstrap-vm.json"));
const saved = (role) => RESOURCES.find(({ urn }) => urn.endsWith(`::bootstrap-${role}`));

const { owner, instance, build, libvirtUri } = saved("domain").outputs;
const today = sampleVm(
  {
    hostname: "bootstrap.sandbox.example.com",
    netmask: 24,
    timeZone: "Europe/Tallinn",
    domainType: "qemu",
    vcpus: 1,
    memoryGiB: 0.5,
    diskGiB: 1,
  },
  { owner, name: "test-bootstrap", image: build.image, ignition: build.ignition },
);

/** Runs a stored line as the provider host does. */
function evaluate(source) {
  const exports = {};
  new Function("exports", "require", source)(exports, createRequire(import.meta.url));
  return exports.handler();
}

const access = { libvirtUri, owner, force: false, complete: false };
const DOMAIN = { access, definition: today, action: "keep", instance, repairs: [] };

test.each([
  ["memory", { offered: { owner: "of a renamed stack", defaultName: "other", libvirtUri } }],
  ["progress-memory", { offered: { hasVm: true } }],
  ["claim", { access, owners: [owner], image: today.paths.image }],
  ["image", { libvirtUri, owner, pool: "default", sha256: build.image }],
  ["domain", DOMAIN],
])("opens the saved %s, and finds no change in a preview or a refresh", async (role, given) => {
  const { id, inputs, outputs } = saved(role);
  const provider = evaluate(outputs.__provider);
  const checked = await provider.check(inputs, { ...given, __provider: inputs.__provider });
  expect(await provider.diff(id, outputs, checked.inputs)).toMatchObject({ changes: false });
  expect(await provider.diff(id, outputs, inputs)).toMatchObject({ changes: false });
});

test("updates the saved domain in place, to store how its guest is asked, and does not wait for it again", async () => {
  const { id, inputs, outputs } = saved("domain");
  const provider = evaluate(outputs.__provider);
  const checked = await provider.check(inputs, { ...DOMAIN, access: { ...access, login: {} } });
  expect(checked.inputs).toMatchObject({ __format: 2, builds: 1, revision: 0, starts: outputs.restarts });
  expect(await provider.diff(id, outputs, checked.inputs)).toMatchObject({ changes: true, replaces: [] });
});

test("still has the probe that the saved gate names", () => {
  const probe = saved("ready").inputs.create.replace(/\(\)$/, "");
  expect(evaluate(`exports.handler=()=>${probe}`)).toBeTypeOf("function");
});

test("recognises the saved domain as its own, unedited", () => {
  const domain = Element.parse(fixture("bootstrap-vm.xml"));
  const metadata = readMetadata(domain);
  expect(domain.text("uuid")).toBe(domainUuid(owner));
  expect(metadata).toMatchObject({ owner, instance, reservation: { network: "default", ip: "192.0.2.31" } });
  expect(changedKeys(metadata.build, today.build)).toEqual([]);
  expect(definitionDrift(domain, Element.parse(domainXml(today, metadata)))).toEqual([]);
});
