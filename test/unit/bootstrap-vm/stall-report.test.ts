import { expect, test } from "vitest";
import { stallReport } from "../../../components/bootstrap-vm/readiness/stall-report.ts";

const STALL = {
  name: "vm",
  address: "192.0.2.31",
  stage: "mco-bootstrap",
  passed: [],
  loggedIn: true,
  waitedSeconds: 1800,
  state: "running",
  units: "",
  serialLog: { path: "/serial.log" },
};

test("names the unit that keeps retrying when no marker appears", () => {
  const digest = `example.com/okd@sha256:${"a".repeat(64)}`;
  const units = `unit node-image-pull.service activating\n| Failed to fetch ${digest}\nunit bootkube.service \n`;
  expect(
    stallReport({ ...STALL, units })
      .split("\n")
      .slice(0, 4),
  ).toEqual([
    "vm is not ready after 1800 s: it has not reached the stage mco-bootstrap.",
    "Last stage: none.",
    "node-image-pull.service (activating):",
    `  Failed to fetch ${digest}`,
  ]);
});

test("hides a config that Ignition dumps on the console, and the console's colours", () => {
  const text = `"source": "data:,MARKER"\r\nclient-key-data: ${"TUFSS0VS".repeat(20)}\r\n\x1b[0;31mFAILED\x1b[0m\r\n`;
  const report = stallReport({
    ...STALL,
    loggedIn: false,
    ssh: { failure: "denied", detail: "" },
    serialLog: { path: "/serial.log", text },
  });
  expect(report).toContain('ends:\n  "source": "[hidden]"\n  client-key-data: [hidden]\n  FAILED\n');
  expect(report).toContain("Check identityFile");
});
