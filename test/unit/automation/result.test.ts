import { expect, it } from "vitest";
import { stackReport } from "../../../automation/ci/result.ts";

const ERROR = "Template team/typo: its VirtualMachine has no spec.";
const OTHER_WORK = [{ action: "create", type: "x:y:MachineSet", name: "pool", urn: "pool", paths: [] }];

it.each([
  ["plan", "other work", "failed", OTHER_WORK],
  ["apply", "other work", "failed", OTHER_WORK],
  ["plan", "nothing else to do", "failed", []],
  ["drift", "other work", "failed", OTHER_WORK],
  ["drift", "nothing else to do", "failed", []],
])(
  "%s with an error in a cluster's Template and %s gives %s, and says so once",
  (command, _, result, steps) => {
    const report = stackReport(command, "prod", {
      steps,
      propagation: [{ templates: [], leftAlone: [], notes: [], errors: [ERROR] }],
      messages: [{ severity: "warning", text: `${ERROR} Its VMs are left as they are.` }],
      errors: [],
    });
    expect([report.result, report.steps]).toEqual([result, steps]);
    const said = [...report.errors, ...report.messages.map(({ text }) => text)];
    expect(said).toEqual([expect.stringContaining(ERROR)]);
  },
);

it("counts what a rule only reports as drift, and as no work for a plan", () => {
  const counts = { toUpdate: 0, toResume: 0, toRecord: 0, reported: 2 };
  const propagation = [{ templates: [{ pending: false, counts, restarts: [] }], leftAlone: [], notes: [] }];
  const resultOf = (command) =>
    stackReport(command, "prod", { steps: [], propagation, messages: [], errors: [] }).result;
  expect([resultOf("drift"), resultOf("plan")]).toEqual(["changes", "unchanged"]);
});
