import { describe, expect, test } from "vitest";
import { vmFrom } from "../../../../sandbox/kubevirt/samples.ts";
import {
  adopted,
  ALL_HOLDS,
  domainOf,
  edit,
  propagate,
  specOf,
} from "../../../support/template-propagation/merging.ts";
import { A, fresh, withMemory } from "../../../support/template-propagation/merge-samples.ts";

describe("parameters", () => {
  const sized = (value, name = "MEMORY") =>
    edit(withMemory(`\${${name}}`), ({ template }) => template.parameters.push({ name, value }));
  const userData = (vm) => specOf(vm).volumes[1].cloudInitNoCloud.userData;
  const withUserData = (change, original = A) =>
    edit(
      original,
      ({ spec }) =>
        (spec.volumes[1].cloudInitNoCloud.userData = change(spec.volumes[1].cloudInitNoCloud.userData)),
    );

  test("a VM that had the old default follows the new one, and any other keeps its value quietly", () => {
    expect(domainOf(propagate(fresh(sized("2Gi")), sized("4Gi")).vm).memory.guest).toBe("4Gi");
    const own = propagate(fresh(sized("2Gi"), { MEMORY: "3Gi" }), sized("4Gi"));
    expect([domainOf(own.vm).memory.guest, own.changes]).toEqual(["3Gi", []]);
  });

  test("a lower default is held on every run, and applied once allowed", () => {
    const next = edit(sized("1Gi"), ({ devices }) => (devices.rng = {}));
    const first = propagate(fresh(sized("2Gi")), next);
    const second = propagate(first.vm, next);
    expect([second.outcomes, second.patch]).toEqual([{ "domain.memory.guest": "held" }, undefined]);
    expect(domainOf(propagate(first.vm, next, { allow: ["lessMemory"] }).vm).memory.guest).toBe("1Gi");
  });

  test("a renamed parameter keeps the VM's value", () => {
    const result = propagate(fresh(sized("2Gi"), { MEMORY: "8Gi" }), sized("4Gi", "RAM"));
    expect([domainOf(result.vm).memory.guest, result.changes]).toEqual(["8Gi", []]);
  });

  test("a value that the owner chose is not dropped along with its parameter", () => {
    expect(propagate(fresh(sized("2Gi"), { MEMORY: "3Gi" }), withMemory("4Gi")).outcomes).toEqual({
      "domain.memory.guest": "conflict",
    });
  });

  test("a cloud-init change keeps the password, never shows it, and counts for the first boot only", () => {
    const result = propagate(
      fresh(A, { PASSWORD: "s3cret-marker" }),
      withUserData((text) => `${text}ssh_pwauth: true\n`),
    );
    expect(userData(result.vm)).toBe(
      "#cloud-config\nuser: admin\npassword: s3cret-marker\nssh_pwauth: true\n",
    );
    expect(result.changes).toMatchObject([{ from: "(hidden)", to: "(hidden)", effect: "first boot only" }]);
    expect(JSON.stringify([result.changes, result.vm.metadata])).not.toContain("s3cret-marker");
  });

  test("lines that the owner added to cloud-init are an edit, not a longer password", () => {
    const vm = withUserData((text) => `${text}runcmd: [mine]\n`, fresh());
    expect(
      propagate(
        vm,
        withUserData((text) => text.replace("admin", "root")),
      ).outcomes,
    ).toEqual({ "volumes[cloudinit].source": "conflict" });
  });

  test("cloud-init is masked also when the list of volumes is shown whole", () => {
    const vm = edit(fresh(A, { PASSWORD: "x" }), ({ spec }) => {
      spec.volumes.push({ name: "cloudinit", cloudInitNoCloud: { userData: "s3cret-marker" } });
    });
    const result = propagate(
      vm,
      withUserData(() => "#cloud-config", A),
      { onConflict: "useTemplate" },
    );
    expect(result.changes).toMatchObject([
      { path: "volumes", outcome: "held", from: "(hidden)", to: "(hidden)" },
    ]);
  });

  test("a generated value is masked wherever the template puts it", () => {
    const next = edit(A, ({ vm }) => (vm.metadata.annotations = { note: "log in with ${PASSWORD}" }));
    const result = propagate(fresh(A, { PASSWORD: "s3cret-marker" }), next);
    expect(result.vm.metadata.annotations.note).toBe("log in with s3cret-marker");
    expect(result.changes[0].to).toBe("(hidden)");
  });

  test("a change that needs a value which cannot be recovered is held, and no value is made up", () => {
    const next = edit(withMemory("4Gi"), ({ template, spec }) => {
      template.parameters.push({ name: "ZONE", required: true });
      spec.nodeSelector = { zone: "${ZONE}" };
    });
    const result = propagate(fresh(), next, { allow: ALL_HOLDS });
    expect(result.outcomes).toEqual({ "domain.memory.guest": "apply", "nodeSelector.zone": "held" });
    expect(specOf(result.vm).nodeSelector).toBeUndefined();
  });

  test("a parameter in a key is recovered and followed", () => {
    const keyed = (value, team) =>
      edit(A, ({ template, vm }) => {
        template.parameters.push({ name: "TEAM", value: team });
        vm.metadata.labels["${TEAM}.example.com/tier"] = value;
      });
    const own = propagate(fresh(keyed("gold", "ops"), { TEAM: "qa" }), keyed("silver", "dev")).vm.metadata
      .labels;
    expect(own).toMatchObject({ "qa.example.com/tier": "silver" });
    const followed = propagate(fresh(keyed("gold", "ops")), keyed("gold", "dev")).vm.metadata.labels;
    expect(Object.keys(followed).filter((key) => key.endsWith("tier"))).toEqual(["dev.example.com/tier"]);
  });

  test("warns when a change uses a parameter whose sites disagree", () => {
    const vm = edit(fresh(), ({ vm }) => (vm.metadata.name = "renamed"));
    const result = propagate(
      vm,
      edit(A, ({ spec }) => (spec.hostname = "${NAME}")),
    );
    expect(specOf(result.vm).hostname).toBe("renamed");
    expect(result.warnings.join()).toContain("NAME has different values");
  });

  test("each VM of a Template with several follows its own", () => {
    const pair = (web, db) => ({
      ...A,
      objects: [
        ["web", web],
        ["db", db],
      ].map(([role, memory]) =>
        edit(withMemory(memory).objects[0], ({ vm }) => (vm.metadata.name = `\${NAME}-${role}`)),
      ),
    });
    const vm = adopted(
      vmFrom({ ...A, objects: [pair("2Gi", "8Gi").objects[1]] }, "team/shop"),
      pair("2Gi", "8Gi"),
    );
    expect(domainOf(propagate(vm, pair("3Gi", "9Gi")).vm).memory.guest).toBe("9Gi");
  });
});
