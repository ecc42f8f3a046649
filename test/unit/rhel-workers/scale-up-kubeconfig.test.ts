import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { stringify } from "yaml";
import { scaleUpKubeconfig } from "../../../components/rhel-workers/ansible/scale-up-kubeconfig.ts";
import { useSite } from "../../support/site.ts";

const site = useSite();

function file(text, mode = 0o600) {
  const path = join(site.folder("files"), "file");
  writeFileSync(path, text, { mode });
  return path;
}

const kubeconfig = (current, ...names) =>
  stringify({
    "current-context": current,
    clusters: names.map((name) => ({ name, cluster: { server: `https://${name}/` } })),
    contexts: names.map((name) => ({ name, context: { cluster: name } })),
  });

it("is the stack's own, if its first and current cluster is the stack's", () => {
  const [content, path] = [kubeconfig("prod", "prod", "lab"), file(kubeconfig("prod", "prod"))];
  expect(scaleUpKubeconfig({ kubeconfig: path, context: "prod" }, "https://prod")).toEqual({ path });
  expect(scaleUpKubeconfig({ kubeconfig: content }, "https://prod")).toEqual({ content });
});

it("is never one that would lead scale-up to another cluster", () => {
  expect(scaleUpKubeconfig({ kubeconfig: kubeconfig("prod", "lab", "prod") }, "https://prod")).toEqual({});
  expect(
    scaleUpKubeconfig({ kubeconfig: kubeconfig("lab", "prod", "lab"), context: "prod" }, "https://prod"),
  ).toEqual({});
});
