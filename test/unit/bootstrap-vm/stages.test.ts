import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import { expect, test } from "vitest";
import { watchScript } from "../../../components/bootstrap-vm/readiness/stages.ts";
import { useSite } from "../../support/site.ts";

const site = useSite();

/** One round of the script over a folder of markers, while the machine config server is down. */
async function round(stage, markers, KUBECONFIG_TEXT = "") {
  const folder = site.folder("openshift");
  for (const marker of markers) writeFileSync(join(folder, marker), "");
  const input = `curl() { return 7; }; sudo() { echo "$KUBECONFIG_TEXT"; }; getent() { return 2; }; sleep() { exit; }\n${watchScript(stage).replace("/opt/openshift", ".")}`;
  const { stdout } = await execa("sh", { cwd: folder, input, lines: true, env: { KUBECONFIG_TEXT } });
  return stdout.filter(Boolean).sort();
}

test("counts an unknown marker as progress, and waits for the port after mco-bootstrap", async () => {
  const lines = await round("mco-bootstrap", ["konnectivity.done", "mco-bootstrap.done", "manifests"]);
  expect(lines).toEqual(["stage konnectivity", "stage mco-bootstrap"]);
});

test("does not wait for the port at a stage before it opens", async () => {
  expect(await round("etcd-bootstrap", ["etcd-bootstrap.done"])).toContain("ready");
});

test("sees the last marker although it is a dot file, and the port has closed again", async () => {
  expect(await round("bootkube", [".bootkube.done"])).toEqual(["ready", "stage bootkube"]);
});

test("says that api-int does not resolve, and is ready all the same", async () => {
  const lines = await round("bootkube", [".bootkube.done"], "  server: https://api-int.a.example.com:6443");
  expect(lines).toEqual(["api-int api-int.a.example.com no", "ready", "stage bootkube"]);
});
