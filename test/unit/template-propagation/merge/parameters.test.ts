// Parameter values that a VM's text does not give away plainly.
import { describe, expect, test } from "vitest";
import { sampleTemplate, vmFrom } from "../../../../sandbox/kubevirt/samples.ts";
import {
  adopted,
  domainOf,
  edit,
  propagate,
  specOf,
  stored,
} from "../../../support/template-propagation/merging.ts";

const SOURCE = "volumes[cloudinit].source";
const DEFAULTS = { HOST: "server", DOMAIN: "example.com", KEYS: "none" };
const DB = { HOST: "db", DOMAIN: "lab.example.org" };
const FQDN = "fqdn: ${HOST}.${DOMAIN}\n";
const FORCED = { onConflict: "useTemplate" };

const cloudInit = (vm) => specOf(vm).volumes[1].cloudInitNoCloud;
const release = (userData, defaults = {}, change = () => {}) =>
  edit(sampleTemplate(), (parts) => {
    cloudInit(parts.vm).userData = userData;
    const parameters = Object.entries({ ...DEFAULTS, ...defaults }).map(([name, value]) => ({ name, value }));
    parts.template.parameters.push(...parameters);
    change(parts);
  });
const made = (template, values = {}) => adopted(stored(vmFrom(template, "team/web", values)), template);
const withText = (vm, userData) => edit(vm, ({ vm }) => (cloudInit(vm).userData = userData));
const withHostname = ({ spec }) => (spec.hostname = "${HOST}");

describe("a text that fits its pattern in several ways", () => {
  test.each(["keepVm", "useTemplate"])(
    "takes a change that every reading agrees on, under %s",
    (onConflict) => {
      const { vm, changes } = propagate(made(release(FQDN), DB), release(`${FQDN}x: 1\n`), { onConflict });
      expect(cloudInit(vm).userData).toBe("fqdn: db.lab.example.org\nx: 1\n");
      expect(changes.map(({ outcome, overwrites }) => [outcome, overwrites])).toEqual([["apply", undefined]]);
    },
  );

  test.each([
    ["a part is used alone", release(`${FQDN}hostname: \${HOST}\n`), DB],
    ["a part is dropped", release("fqdn: ${HOST}.corp\n"), DB],
    ["a part is used in another field", release(FQDN, {}, withHostname), DB],
    ["a default changes that one reading has", release(FQDN, { DOMAIN: "example.net" }), { HOST: "db" }],
  ])("is held on every run if %s", (_what, template, values) => {
    const next = edit(template, ({ devices }) => (devices.rng = {}));
    const vm = made(release(FQDN), values);
    const first = propagate(vm, next, FORCED);
    expect(specOf(first.vm)).toEqual({ ...specOf(vm), domain: domainOf(vmFrom(next, "team/web")) });
    const second = propagate(first.vm, next, FORCED);
    expect(second.patch).toBeUndefined();
    expect(second.changes).toMatchObject([{ outcome: "held", kind: "unclearParameter" }]);
  });

  test("shows no guess, and is current once the change is made by hand", () => {
    const [vm, next] = [made(release(FQDN), DB), release(FQDN, {}, withHostname)];
    expect(propagate(vm, next).changes).toMatchObject([{ to: "${HOST}" }]);
    const byHand = edit(vm, ({ spec }) => (spec.hostname = "db"));
    expect(propagate(byHand, next)).toMatchObject({ action: "record", changes: [] });
  });

  test("is settled by another use of one part", () => {
    const [old, next] = [FQDN, "domain: ${DOMAIN}\n"].map((text) => release(text, {}, withHostname));
    expect(cloudInit(propagate(made(old, DB), next, FORCED).vm).userData).toBe("domain: lab.example.org\n");
  });

  test("follows a new default if the defaults alone give it", () => {
    const { vm } = propagate(made(release(FQDN)), release(FQDN, { DOMAIN: "example.net" }));
    expect(cloudInit(vm).userData).toBe("fqdn: server.example.net\n");
  });

  test("is held if it has too many readings to try", () => {
    const joined = "${HOST}${DOMAIN}${KEYS}\n";
    const vm = made(release(joined), { HOST: "a".repeat(1500) });
    expect(propagate(vm, release(`x: 1\n${joined}`), FORCED).outcomes).toEqual({ [SOURCE]: "held" });
  });
});

describe("a value with line breaks", () => {
  const [text, KEYS] = ["keys:\n- ${KEYS}\nx: 1\n", "one\n- two"];

  test("is carried along where it stands", () => {
    const { vm } = propagate(made(release(text), { KEYS }), release(text.replace("x: 1", "x: 2")));
    expect(cloudInit(vm).userData).toBe("keys:\n- one\n- two\nx: 2\n");
  });

  test.each(["keys: [${KEYS}]\n", `${text}again: \${KEYS}\n`])(
    "may be an owner's lines, so %j is held",
    (next) => {
      expect(propagate(made(release(text), { KEYS }), release(next), FORCED).outcomes).toEqual({
        [SOURCE]: "held",
      });
    },
  );
});

describe("a default never replaces a VM's own value", () => {
  const [old, next] = ["x: 1", "x: 2"].map((line) => release(`host: \${HOST}\n${line}\n`));

  test("in a text that the owner has edited", () => {
    const vm = withText(made(old), "host: db\nx: mine\n");
    expect(propagate(vm, next).outcomes).toEqual({ [SOURCE]: "conflict" });
    expect(propagate(vm, next, FORCED).outcomes).toEqual({ [SOURCE]: "held" });
    expect(propagate(vm, edit(old, withHostname)).outcomes).toEqual({ hostname: "held" });
  });

  test("but an edited text that still shows the default is replaced under useTemplate", () => {
    const vm = withText(made(old), "host: server\nx: mine\n");
    expect(cloudInit(propagate(vm, next, FORCED).vm).userData).toBe("host: server\nx: 2\n");
  });

  test("in a quantity that KubeVirt has respelt", () => {
    const sized = (MIB) => release("", { MIB }, ({ domain }) => (domain.memory.guest = "${MIB}Mi"));
    const after = (guest) => {
      const vm = edit(made(sized("2048")), ({ domain }) => (domain.memory.guest = guest));
      return propagate(vm, sized("8192"), FORCED).changes.map(({ to }) => to);
    };
    expect([after("2Gi"), after("4Gi")]).toEqual([["8192Mi"], []]);
  });
});

describe("values that KubeVirt does not store", () => {
  const set = (change) => release("x: 1\n", {}, change);

  test.each([
    [
      "a boolean",
      (on) =>
        ({ domain }) =>
          (domain.cpu.dedicatedCpuPlacement = on),
    ],
    [
      "one in a one-of",
      (on) =>
        ({ devices }) =>
          (devices.disks[0].disk.readonly = on),
    ],
    [
      "a text",
      (on) =>
        ({ spec }) =>
          (spec.hostname = on ? "a" : ""),
    ],
    [
      "a list",
      (on) =>
        ({ spec }) =>
          (spec.tolerations = on ? [{ key: "a" }] : []),
    ],
    [
      "a text in a list",
      (on) =>
        ({ spec }) =>
          (spec.tolerations = [{ key: on ? "a" : "b", value: "" }]),
    ],
    [
      "a number",
      (on) =>
        ({ spec }) =>
          (spec.readinessProbe = { initialDelaySeconds: 0, periodSeconds: on ? 1 : 2 }),
    ],
  ])("%s is no deletion by the owner", (_what, change) => {
    const [off, on] = [set(change(false)), set(change(true))];
    const allow = ["otherHardware", "diskBus"];
    const { vm } = propagate(made(off), on, { allow });
    expect(stored(vm)).toEqual(made(on));
    expect(stored(propagate(stored(vm), off, { allow }).vm)).toEqual(made(off));
  });

  test("a Template that gains one changes nothing, and nothing is held", () => {
    const next = set(({ domain }) => (domain.cpu.dedicatedCpuPlacement = false));
    expect(propagate(made(release("x: 1\n")), next)).toMatchObject({ action: "record", changes: [] });
  });

  test.each([
    ["blockMultiQueue", false, true, ({ devices }) => devices],
    ["terminationGracePeriodSeconds", 0, 60, ({ spec }) => spec],
    ["evictionStrategy", "", "None", ({ spec }) => spec],
    ["hostname", "", "a", ({ vm }) => vm.metadata.labels],
  ])("%s: %j is stored, so its deletion is respected", (field, zero, value, parentOf) => {
    const [old, next] = [zero, value].map((each) => set((parts) => (parentOf(parts)[field] = each)));
    const vm = edit(adopted(vmFrom(old, "team/web"), old), (parts) => delete parentOf(parts)[field]);
    expect(propagate(vm, next, FORCED).changes).toMatchObject([{ kind: "removedByOwner" }]);
  });

  test.each(["", "version: 2"])("an empty parameter stays empty, with the default %j", (NETWORK) => {
    const [old, next] = ["x: 1\n", "x: 2\n"].map((text) =>
      release(text, { NETWORK }, ({ vm }) => (cloudInit(vm).networkData = "${NETWORK}")),
    );
    expect(cloudInit(stored(propagate(made(old, { NETWORK: "" }), next).vm))).toEqual({ userData: "x: 2\n" });
  });

  test("a parameter that was false does not become its default in a new place", () => {
    const old = release("", { PIN: "true" }, ({ domain }) => (domain.cpu.dedicatedCpuPlacement = "${{PIN}}"));
    const next = edit(old, ({ devices }) => (devices.blockMultiQueue = "${{PIN}}"));
    expect(propagate(made(old, { PIN: "false" }), next).changes).toMatchObject([{ outcome: "held" }]);
  });
});

test.each([
  [["${NAME}", "${NAME}-db", "${NAME}-db-copy"], { NAME: "shop" }],
  [["${HOST}", "${KEYS}"], {}],
  [["${HOST}-${KEYS}", "${HOST}-${KEYS}-db"], { HOST: "a-b", KEYS: "c-d" }],
])("alike VMs named %j each follow their own", (names, values) => {
  const template = (memory) => {
    const alike = release("");
    const objects = names.map((name, index) =>
      edit(alike.objects[0], ({ vm, domain }) => {
        vm.metadata = { name };
        vm.spec.template.metadata = {};
        vm.spec.dataVolumeTemplates = specOf(vm).volumes = domain.devices.disks = undefined;
        domain.memory.guest = memory(index);
      }),
    );
    return JSON.parse(JSON.stringify({ ...alike, objects }));
  };
  const [old, next] = [template(() => "2Gi"), template((index) => `${index + 3}Gi`)];
  const vms = old.objects.map((object) =>
    adopted(vmFrom({ ...old, objects: [object] }, "team/x", values), old),
  );
  expect(vms.map((vm) => domainOf(propagate(vm, next).vm).memory.guest)).toEqual(
    names.map((_, index) => `${index + 3}Gi`),
  );
});
