import { expect, test } from "vitest";
import { recordedLookups } from "../../../components/template-propagation/decide/references/lookups.ts";
import { podLabelsOf } from "../../../components/template-propagation/vm/other-objects.ts";
import { sampleTemplate, vmFrom } from "../../../sandbox/kubevirt/samples.ts";
import { propagateBeside } from "../../support/template-propagation/listings.ts";
import { adopted, ALL_HOLDS, edit, propagate } from "../../support/template-propagation/merging.ts";

const A = sampleTemplate();
const ALL = { allow: ALL_HOLDS };
const made = (template = A) => adopted(vmFrom(template, "team/web"), template);
const heldFor = ({ changes }) => [...new Set(changes.flatMap(({ objects = [] }) => objects))];

const field =
  (fields) =>
  ({ spec }) =>
    Object.assign(spec, fields);
const disk =
  (source) =>
  ({ spec, devices }) => {
    devices.disks.push({ name: "extra", disk: {} });
    spec.volumes.push({ name: "extra", ...source });
  };
const cloudInit =
  (source) =>
  ({ spec }) =>
    (spec.volumes[1].cloudInitNoCloud = source);
const newDisk = (origin) => (parts) => {
  disk({ dataVolume: { name: "${NAME}-extra" } })(parts);
  parts.vm.spec.dataVolumeTemplates.push({
    metadata: { name: "${NAME}-extra" },
    spec: { ...origin, storage: {} },
  });
};
const download = (http) => newDisk({ source: { http } });

test.each([
  ["Secret", "a volume", disk({ secret: { secretName: "x" } })],
  ["Secret", "Sysprep", disk({ sysprep: { secret: { name: "x" } } })],
  ["Secret", "an image", disk({ containerDisk: { image: "i", imagePullSecret: "x" } })],
  [
    "Secret",
    "network data",
    ({ spec }) => (spec.volumes[1].cloudInitNoCloud.networkDataSecretRef = { name: "x" }),
  ],
  [
    "Secret",
    "a password",
    field({ accessCredentials: [{ userPassword: { source: { secret: { secretName: "x" } } } }] }),
  ],
  ["Secret", "a download", download({ secretRef: "x" })],
  ["ConfigMap", "a download", download({ certConfigMap: "x" })],
  ["ConfigMap", "a volume", disk({ configMap: { name: "x" } })],
  ["ConfigMap", "Sysprep", disk({ sysprep: { configMap: { name: "x" } } })],
  ["ServiceAccount", "a volume", disk({ serviceAccount: { serviceAccountName: "x" } })],
  ["ServiceAccount", "the pod", field({ serviceAccountName: "x" })],
  ["PersistentVolumeClaim", "a volume", disk({ persistentVolumeClaim: { claimName: "x" } })],
  [
    "PersistentVolumeClaim",
    "an ephemeral volume",
    disk({ ephemeral: { persistentVolumeClaim: { claimName: "x" } } }),
  ],
  ["DataVolume", "a volume", disk({ dataVolume: { name: "x" } })],
  ["PersistentVolumeClaim", "a memory dump", disk({ memoryDump: { claimName: "x" } })],
  ["PersistentVolumeClaim", "a clone", newDisk({ source: { pvc: { namespace: "team", name: "x" } } })],
  ["VolumeSnapshot", "a clone", newDisk({ source: { snapshot: { namespace: "team", name: "x" } } })],
  ["DataSource", "a clone", newDisk({ sourceRef: { kind: "DataSource", name: "x" } })],
  ["ResourceClaim", "a device", field({ resourceClaims: [{ name: "gpu", resourceClaimName: "x" }] })],
])("the %s of %s is waited for, whatever allow says", async (kind, _what, change) => {
  const held = await propagateBeside([], made(), edit(A, change), ALL);
  expect([heldFor(held), held.vm.spec]).toEqual([[`${kind} team/x`], made().spec]);
  const { vm } = await propagateBeside([{ kind, metadata: { name: "x" } }], held.vm, edit(A, change), ALL);
  expect(vm.spec).toEqual(vmFrom(edit(A, change), "team/web").spec);
});

test.each([
  ["an optional Secret", disk({ secret: { secretName: "x", optional: true } })],
  ["a DataVolume that the VM makes itself", download({})],
  ["a DataVolume of which only the claim is left", disk({ dataVolume: { name: "left" } })],
])("%s is not waited for", async (_what, change) => {
  const claim = { kind: "PersistentVolumeClaim", metadata: { name: "left" } };
  const result = await propagateBeside([claim], made(), edit(A, change), ALL);
  expect([heldFor(result), result.action]).toEqual([[], "update"]);
});

test("an object that the VM lacks already holds nothing", async () => {
  const before = edit(A, cloudInit({ secretRef: { name: "x" } }));
  const after = edit(A, cloudInit({ secretRef: { name: "x" }, networkData: "version: 2" }));
  expect((await propagateBeside([], made(before), after)).action).toBe("update");
});

test("the provider holds a change for which the program has looked nothing up", () => {
  const context = { lookups: recordedLookups({}) };
  const { changes } = propagate(made(), edit(A, field({ serviceAccountName: "x" })), { context });
  expect(changes).toMatchObject([{ outcome: "held", kind: "changedSincePlan" }]);
});

test("a clone's source is looked for in its own namespace, even if another disk once came from it", async () => {
  const source = { pvc: { namespace: "images", name: "web" } };
  const before = edit(A, ({ vm }) => (vm.spec.dataVolumeTemplates[0].spec = { source, storage: {} }));
  const held = await propagateBeside([], made(before), edit(before, newDisk({ source })), ALL);
  expect([heldFor(held), held.vm.spec]).toEqual([["PersistentVolumeClaim images/web"], made(before).spec]);
});

test("another claim for a memory dump is held as another disk", () => {
  const [before, after] = ["a", "b"].map((claimName) => edit(A, disk({ memoryDump: { claimName } })));
  const { changes } = propagate(made(before), after);
  expect(changes).toMatchObject([{ outcome: "held", allow: ["addDisk", "removeDisk"] }]);
});

const hostname = (name) => field({ hostname: name });
const tier =
  (value) =>
  ({ vm }) =>
    (vm.spec.template.metadata.labels.tier = value);

test.each([
  [
    "a label changes, and the VM has a hostname of its own",
    [hostname("shop"), tier("a")],
    [hostname("shop"), tier("b")],
    { "vm.kubevirt.io/name": "shop", tier: "a" },
  ],
  ["the hostname changes", [hostname("shop")], [hostname("store")], { "vm.kubevirt.io/name": "shop" }],
  ["the VM gets its first hostname", [], [hostname("shop")], { "vm.kubevirt.io/name": "web" }],
])(
  "a Service that selects by vm.kubevirt.io/name keeps its VM when %s",
  async (_what, before, after, selector) => {
    const edited = (changes) => changes.reduce((template, change) => edit(template, change), A);
    const service = { kind: "Service", metadata: { name: "x" }, spec: { selector } };
    const held = await propagateBeside([service], made(edited(before)), edited(after), ALL);
    expect(held.changes).toMatchObject([{ kind: "deselected", objects: ["Service team/x"] }]);
    expect((await propagateBeside([], made(edited(before)), edited(after), ALL)).action).toBe("update");
  },
);

test("a label that is not text leaves the pod its other labels", () => {
  const vm = { spec: { template: { metadata: { labels: { app: "db", shard: 1 } } } } };
  expect(podLabelsOf("db-1", vm)).toMatchObject({ app: "db" });
});
