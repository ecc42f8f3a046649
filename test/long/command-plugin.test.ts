import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { Project } from "../../sandbox/project.ts";
import { generateKey, startSshd } from "../../sandbox/sshd.ts";
import { useSite } from "../support/site.ts";

// These hold for the official plugin too, so they keep the stand-in honest wherever that one is installed.
const site = useSite();

async function projectOf() {
  const project = new Project(site);
  await project.configure({});
  const declare = (kind, args, options = {}) =>
    project.write(
      "index.ts",
      `import * as command from "@pulumi/command";
       export const { stdout } = new command.${kind}.Command("it", ...${JSON.stringify([args, options])});`,
    );
  return { project, declare };
}

it("runs a local command on create, update, a new trigger and delete, and at no other time", async () => {
  const { project, declare } = await projectOf();
  const step = (name) => `echo ${name} $(cat) >>log; echo ${name}`;
  const args = { create: step("create"), update: step("update"), delete: step("delete"), triggers: [1] };
  declare("local", { ...args, stdin: "a" });
  await project.preview();
  await project.up();
  declare("local", { ...args, stdin: "b" });
  await project.up();
  declare("local", { ...args, stdin: "c" }, { ignoreChanges: ["stdin"] });
  await project.up("--expect-no-changes");
  // Gates rely on this: an ignored input is the new one when the command is replaced.
  declare("local", { ...args, stdin: "d", triggers: [2] }, { ignoreChanges: ["stdin"] });
  await project.up();
  expect(project.read("log")).toBe("create a\nupdate b\ncreate d\ndelete b\n");
  expect(await project.outputs()).toEqual({ stdout: "create" });
});

it("fails with the command's output even when logging is off", async () => {
  const { project, declare } = await projectOf();
  declare("local", { create: "echo $((6 * 7))x >&2; exit 3", logging: "none" });
  expect(await project.refused("up", "--yes", "--skip-preview")).toMatch(/exit status 3: running.*\s+42x/);
});

it("runs a remote command through a proxy, and refuses another host key", async () => {
  const { project, declare } = await projectOf();
  const endpoint = async (name) => {
    const key = join(site.dir, name);
    const authorizedKeys = [await generateKey(key)];
    const { host, port, user, hostKey } = await startSshd(site, { authorizedKeys, env: { NAME: name } });
    return { host, port, user, hostKey, privateKey: readFileSync(key, "utf8"), dialErrorLimit: 1 };
  };
  const [host, proxy] = [await endpoint("host"), await endpoint("proxy")];
  declare("remote", { create: "echo $NAME", connection: { ...host, proxy, hostKey: proxy.hostKey } });
  expect(await project.refused("up", "--yes", "--skip-preview")).toMatch(/failed attempts/);
  declare("remote", { create: "echo $NAME", connection: { ...host, proxy } });
  await project.up();
  expect(await project.outputs()).toEqual({ stdout: "host" });
  expect(await project.state()).not.toContain("PRIVATE KEY");
});
