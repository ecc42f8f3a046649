import { describe, expect, it } from "vitest";
import { parseWatchedConfig, refuseOtherResources } from "../../../automation/watch/watched-stack.ts";
import { read } from "../../support/docs.ts";

describe("a watcher refuses", () => {
  const parsing = (sections) => () => {
    const config = Object.entries(sections).map(([key, value]) => [
      `machines:${key}`,
      { value: JSON.stringify(value) },
    ]);
    return parseWatchedConfig("prod", "machines", Object.fromEntries(config));
  };

  it.each([
    [{ templatePropagation: {}, rhelWorkers: {} }, "Stack prod also enables rhelWorkers."],
    [{ templatePropagation: {}, workerPools: {} }, "Stack prod also enables workerPools."],
    [{ templatePropagation: {}, libvirtCluster: {} }, "Stack prod also enables libvirtCluster."],
    [{ templatePropagation: { files: ["app.yaml"] } }, "Stack prod sets templatePropagation.files."],
    [{ templatePropagation: { namespaces: [] } }, "nothing to watch"],
    [{ templatePropagation: null }, "templatePropagation: has no value."],
    [{ templatePropagation: {}, cluster: null }, "cluster: has no value."],
    [{ cluster: {} }, "Stack prod has no machines:templatePropagation"],
  ])("the config %j", (sections, message) => {
    expect(parsing(sections)).toThrow(message);
  });

  it("a state that still holds another component, which a run would delete", () => {
    const urn =
      "urn:pulumi:prod::machines::shiftyard:index:BootstrapVm$pulumi-nodejs:dynamic/shiftyard:Domain::vm";
    expect(() => refuseOtherResources("prod", [urn])).toThrow("Stack prod also holds vm.");
  });
});

it("a watcher accepts every resource that template propagation makes without files", () => {
  const own = read("test/fixtures/resource-names.txt")
    .split("\n")
    .filter(
      (name) => name.startsWith("shiftyard:index:TemplatePropagation") && !/claim|kubernetes/i.test(name),
    );
  expect(own.join()).toContain("templates-record");
  const urns = [...own, "pulumi:providers:pulumi::default"].map(
    (name) => `urn:pulumi:prod::machines::${name}`,
  );
  expect(() => refuseOtherResources("prod", urns)).not.toThrow();
});
