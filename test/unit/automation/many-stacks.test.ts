import { writeFileSync } from "node:fs";
import { join } from "node:path";
import * as pulumi from "@pulumi/pulumi";
import { describe, expect, it, onTestFinished } from "vitest";
import { render } from "../../../automation/ci/render.ts";
import { combineReports, failedStack } from "../../../automation/ci/result.ts";
import { plainErrors } from "../../../automation/engine/plain-errors.ts";
import { milliseconds } from "../../../automation/timeout.ts";
import { supplyObjects } from "../../../components/platform/mocked.ts";
import { TemplatePropagation } from "../../../components/template-propagation/index.ts";
import { mockCluster, planOf } from "../../../components/testing.ts";
import { sampleTemplate, vmFrom } from "../../../sandbox/kubevirt/samples.ts";
import { useSite } from "../../support/site.ts";
import { moreMemory } from "../../support/template-propagation/fleet.ts";
import { edit } from "../../support/template-propagation/merging.ts";

const site = useSite();

const creating = (stack, name, more = {}) => ({
  ...failedStack(stack),
  result: "changes",
  steps: [{ action: "create", type: "x:y:MachineSet", name, urn: `${stack}::${name}`, paths: [] }],
  messages: [`Cluster: ${stack}.example.com`, "A note."].map((text) => ({ severity: "info", text })),
  ...more,
});
const following = (after, without = [], more = {}) => ({
  promotion: { after, without, soakMinutes: 0, skipped: [], ...more },
});

describe("a report", () => {
  const stacks = [
    creating("dev", "a"),
    creating("lab", "b", following([], ["qa"])),
    creating("prod", "a", following(["dev"], [], { soakMinutes: 60 })),
  ];
  const notCreated = [{ stack: "qa", command: "pulumi stack init qa" }];
  const report = { ...combineReports("plan", stacks), notCreated };

  it("shows a plan once for all stacks that have it, then the order, and the stacks that do not exist", () => {
    expect(render(report, "text").split("\n\n").slice(0, -1)).toEqual([
      "Stacks dev, prod\n  +  create MachineSet a\n  dev: Cluster: dev.example.com\n  prod: Cluster: prod.example.com\n  A note.",
      "Stack lab\n  +  create MachineSet b\n  Cluster: lab.example.com\n  A note.",
      "Order\n  lab runs alone: it follows qa, which this run leaves out\n  prod comes after dev, and a soak of 60 minutes",
      "Not in the backend\n  qa has a file, and was left out. To create it: pulumi stack init qa",
    ]);
    expect(render(report, "markdown").match(/create MachineSet a/g)).toHaveLength(1);
  });

  it("shows the same changes to the VMs of several clusters once", async () => {
    onTestFinished(() => supplyObjects(undefined));
    const mocks = { newResource: ({ name, inputs }) => ({ id: name, state: inputs }), call: () => ({}) };
    const old = sampleTemplate();
    const history = [join(site.folder("history"), "old.json")];
    writeFileSync(history[0], JSON.stringify(old));
    const planned = [];
    for (const [stack, name] of Object.entries({ dev: "web-1", lab: "other", prod: "web-1" })) {
      await pulumi.runtime.setMocks(mocks, "infra", stack, true);
      const objects = [edit(old, moreMemory), vmFrom(old, `team-a/${name}`)];
      mockCluster(...objects.map((each) => ({ ...each, metadata: { ...each.metadata, uid: stack } })));
      const plan = await planOf(new TemplatePropagation("templates", { history }));
      planned.push({ ...failedStack(stack), result: "changes", propagation: [{ ...plan, server: stack }] });
    }
    const text = render(combineReports("plan", planned), "text");
    expect(text.match(/^Stack.*|2Gi -> 4Gi/gm)).toEqual([
      "Stacks dev, prod",
      "2Gi -> 4Gi",
      "Stack lab",
      "2Gi -> 4Gi",
    ]);
  });

  it("says why a stack was skipped, and keeps a machine's name from becoming Markdown", () => {
    const skipped = [{ stack: "dev", kind: "failed", text: "VM a/@b|c failed in dev" }];
    const prod = { ...failedStack("prod"), result: "blocked", ...following(["dev"], [], { skipped }) };
    const applied = combineReports("apply", [prod]);
    expect(render(applied, "text")).toBe("Summary\n  prod  skipped: VM a/@b|c failed in dev\n");
    expect(render(applied, "markdown")).not.toContain("@b|c");
  });
});

describe("Pulumi's error", () => {
  it("for a lock gets its holder, its age and the command that frees it", () => {
    const error = [
      "the stack is currently locked by 1 lock(s). Either wait or cancel.",
      "  file:///state/a.json: created by runner@ci-7 (pid 31) at 2027-01-09T11:00:00+02:00",
    ].join("\n");
    const { errors } = plainErrors(
      { errors: [error], messages: [] },
      "prod",
      new Date("2027-01-09T12:10:00Z"),
    );
    expect(errors[0]).toMatch(
      /runner@ci-7 \(pid 31\), 3 hours ago\.\n.*\n {2}pulumi cancel --yes --stack prod$/,
    );
  });

  it("for a cluster that is down names the server once, and drops the advice to forget its objects", () => {
    const text =
      'configured Kubernetes cluster is unreachable: unable to load schema information from the API server: Get "https://api.example.com:6443/openapi/v2?timeout=32s": connection refused';
    const run = {
      errors: ["a", "b"].map((name) => `${name}: unreachable cluster. Set PULUMI_K8S_DELETE_UNREACHABLE`),
      messages: ["a", "b"].map((resource) => ({ severity: "warning", resource, text })),
    };
    expect(plainErrors(run, "dev")).toEqual({
      errors: [
        expect.stringContaining(
          "Cannot reach the cluster at https://api.example.com:6443 (connection refused).",
        ),
      ],
      messages: [],
    });
  });
});

it("takes a timeout only with its unit", () => {
  expect(["90s", "45m", "2h"].map(milliseconds)).toEqual([90_000, 2_700_000, 7_200_000]);
  for (const value of ["30", "0s", "1d", "-1m", "169h"])
    expect(() => milliseconds(value)).toThrow("with its unit");
});
