// An error that is no ShiftyardError fails the whole run, so nothing that a VM's owner writes may cause one.
import { expect, test } from "vitest";
import { seededRandom, SEEDS } from "../../../support/faults.ts";
import { ALL_HOLDS, edit, propagate } from "../../../support/template-propagation/merging.ts";
import { A, addDisk, live, withRules } from "../../../support/template-propagation/rule-samples.ts";

const ROUNDS = process.env.SHIFTYARD_SOAK ? 1000 : 100;
const BASE = "shiftyard/base";
const SEAL = "<sealed:4:0123456789abcdef>";
const RULE = { rule: "integer", path: "jsonpath::.spec.domain.memory.guest", min: 1024 };

const withParameter = (name, value, use) => (parts) => {
  parts.template.parameters.push({ name, value });
  use(parts);
};
const OLD = [
  withParameter("ZONE", "east", ({ spec }) => (spec.nodeSelector = { zone: "${ZONE}", "${ZONE}": "yes" })),
  withParameter("CPUS", "2", ({ domain }) => (domain.cpu.sockets = "${{CPUS}}")),
  withParameter(
    "CHECK",
    '["ping"]',
    ({ spec }) => (spec.livenessProbe = { exec: { command: "${{CHECK}}" } }),
  ),
  ({ spec }) => (spec.tolerations = [{ key: "a", operator: "Exists" }]),
  ({ domain }) => (domain.clock = { utc: {}, timer: { hpet: {} } }),
].reduce(edit, withRules(A, RULE));

const CHANGES = [
  addDisk("${NAME}-data"),
  ({ domain }) => (domain.memory.guest = "8Gi"),
  ({ domain }) => (domain.cpu = { sockets: 1, cores: 4 }),
  ({ domain }) => Object.assign(domain, { memory: undefined, resources: { requests: { memory: "2Gi" } } }),
  ({ domain }) => (domain.firmware = { bootloader: { efi: { secureBoot: true } } }),
  ({ devices }) => (devices.disks[0].disk = { bus: "sata" }),
  ({ spec, devices }) => [spec.volumes, devices.disks].forEach((list) => (list[0].name = "boot")),
  ({ spec, devices }) => [spec.networks, devices.interfaces].forEach((list) => (list[0].name = "front")),
  ({ spec }) => (spec.volumes[1].cloudInitNoCloud = { userData: "user: ${NAME}\npassword: ${PASSWORD}\n" }),
  ({ spec, devices }) => [spec.volumes, devices.disks].forEach((list) => list.pop()),
  ({ spec }) => (spec.subdomain = "${ZONE}"),
  ({ vm }) => (vm.spec.instancetype = { name: "u1.small" }),
  ({ vm }) => (vm.metadata.annotations["vm.kubevirt.io/validations"] = '[{"name":"r0"}]'),
  ({ template }) => template.parameters.forEach((each) => each.value && (each.value += "0")),
];

const TEXTS = [
  ...["", "x", "-1", "1e999", "1.5Gi", "[", "(", "\n", "\ud800", "$&", SEAL, "<sealed:0:0123456789abcdef>"],
  ...["${NAME}", "${{NAME}}", "${{CHECK}}", "${ZONE}${ZONE}", "${constructor}", "${{toString}}"],
  ...[
    "toString",
    "null",
    "[null]",
    "{}",
    '{"toString":1}',
    '[{"name":{"toString":1}}]',
    '{"__proto__":{"a":1}}',
  ],
  "[".repeat(9000) + "]".repeat(9000),
];
const KEYS = [
  ...["", "name", "value", "volumeName", "dataVolume", "metadata", "spec", "length", "0"],
  ...["toString", "constructor", "__proto__", "[rootdisk]", "(source)", "(", "${NAME}", "${{CHECK}}"],
];
const ANNOTATIONS = [
  ...["keep", "owner-fields", "restart", "changes", "revisions", "seen-restore"].map(
    (key) => `shiftyard/${key}`,
  ),
  ...["validations", "template.version", "template"].map((key) => `vm.kubevirt.io/${key}`),
  "restore.kubevirt.io/lastRestoreUID",
  "toString",
];

function spoiler(random) {
  const pick = (list) => list[Math.floor(random() * list.length)];
  const some = (most, make) => Array.from({ length: Math.floor(random() * (most + 1)) }, make);
  const placesIn = (value) =>
    typeof value === "object" && value !== null
      ? Object.keys(value).flatMap((key) => [[value, key], ...placesIn(value[key])])
      : [];
  const anything = () =>
    pick([
      () => pick(TEXTS),
      () => pick(TEXTS),
      () => pick([null, true, 0, -1, 0.5, 1e308]),
      () => some(2, anything),
      () => Object.fromEntries(some(2, () => [pick(KEYS), anything()])),
    ])();
  /** Changes one place, to any JSON. */
  const spoil = (root) => {
    const [parent, key] = pick(placesIn(root)) ?? [root, "a"];
    const add = (name, value) =>
      Array.isArray(parent)
        ? parent.push(value)
        : Object.defineProperty(parent, name, {
            value,
            enumerable: true,
            writable: true,
            configurable: true,
          });
    pick([
      () => (parent[key] = anything()),
      () => (parent[key] = anything()),
      () => (parent[key] = Object.fromEntries([[pick(KEYS), parent[key] ?? null]])),
      () => add(pick(KEYS), anything()),
      () => add(pick(KEYS), structuredClone(parent[key] ?? null)),
      () => (Array.isArray(parent) ? parent.splice(Number(key), 1) : delete parent[key]),
    ])();
    return root;
  };
  /** Changes one place within what the API server's schema lets through: the type of each field stays. */
  const spoilSpec = (spec) => {
    const [parent, key] = pick(placesIn(spec));
    const value = parent[key];
    if (typeof value === "string") parent[key] = pick(TEXTS);
    else if (typeof value === "number") parent[key] = pick([0, 2 ** 32 - 1]);
    else if (Array.isArray(value)) parent[key] = pick([[], [{}], [...value, ...value], value.toReversed()]);
    else if (/^(labels|annotations|nodeSelector|requests)$/.test(key)) value[pick(KEYS)] = pick(TEXTS);
    else if (!Array.isArray(parent) && !/^(template|spec|domain|devices)$/.test(key)) delete parent[key];
  };
  return { pick, some, anything, spoil, spoilSpec };
}

test.each(SEEDS)("a VM is planned or left alone, whatever its owner writes (seed %i)", (seed) => {
  const { pick, some, anything, spoil, spoilSpec } = spoiler(seededRandom(seed));
  const original = live(OLD);
  let merged = 0;
  for (let round = 0; round < ROUNDS; round++) {
    const vm = structuredClone(original);
    const { annotations } = vm.metadata;
    const base = JSON.parse(annotations[BASE]);
    const name = () => pick(Object.keys(base.parameters));
    const edits = [
      () => spoil(base.vm),
      () => spoil(base.vm),
      () => spoil(base.vm),
      () => (base.parameters[name()] = pick([{}, { generated: true }, { value: pick(TEXTS) }])),
      () => Object.assign(base, pick([{ format: 1 }, { hasSiblings: true }, { declaredOnly: KEYS }])),
      () => (annotations[pick(ANNOTATIONS)] = pick([pick(TEXTS), JSON.stringify(anything())])),
      () =>
        (annotations["vm.kubevirt.io/validations"] = JSON.stringify(
          spoil([{ name: "r0", message: "", ...RULE }]),
        )),
      () => spoilSpec(vm.spec),
    ];
    for (const each of [pick(edits), ...some(4, () => pick(edits))]) each();
    annotations[BASE] = pick([0, 1, 1, 1, 1, 1, 1, 1]) ? JSON.stringify(base) : undefined;
    vm.status = pick([{}, { created: true, ready: true, printableStatus: "Running" }]);
    const changes = CHANGES.filter(() => pick([true, false, false, false]));
    const template = changes.reduce(edit, OLD);
    const settings = {
      history: [OLD],
      adoptUnknown: true,
      onConflict: pick(["keepVm", "useTemplate"]),
      allow: pick([[], ALL_HOLDS]),
      restart: pick(["never", "ifRequired"]),
    };
    const [sentVm, sentTemplate] = JSON.parse(JSON.stringify([vm, template]));
    const plan = () => {
      const result = propagate(sentVm, sentTemplate, settings);
      result.secrets?.();
      if (!result.leftAlone) merged++;
    };
    expect(plan, `round ${round}`).not.toThrow();
  }
  expect(merged).toBeGreaterThan(ROUNDS / 2);
});
