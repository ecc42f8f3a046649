// The real Ansible reads the inventory, and logs in to a real sshd with it.
import { readFileSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { execa } from "execa";
import * as fc from "fast-check";
import { beforeAll, expect, test } from "vitest";
import { knownHostName } from "../../../components/platform/ssh/config.ts";
import { writeHostKeys } from "../../../components/platform/ssh/run-script.ts";
import { inventoryText, sshConfigText } from "../../../components/rhel-workers/ansible/inventory.ts";
import { generateKey, startSshd } from "../../../sandbox/sshd.ts";
import { condaTools } from "../../../toolchain/conda.ts";
import { useSite } from "../../support/site.ts";

const site = useSite();
const HOSTS = [{ name: "worker", machine: "worker", address: "127.0.0.1", joined: false }];
let ansibleBin;

beforeAll(async () => {
  ansibleBin = await condaTools("ansible");
}, 600_000);

/** Writes the inventory to a new folder, and gives a function that runs `ansible` on its host. */
function inventoryWith({ user = "ec2-user", vars = {} }) {
  const cwd = site.folder("ansible");
  const sshConfigFile = join(cwd, "ssh_config");
  const inventory = inventoryText(HOSTS, { user, vars, sshConfigFile, kubeconfigFile: "/kubeconfig" });
  writeFileSync(join(cwd, "inventory.yaml"), inventory);
  // Scale-up runs with these settings. Its shared connections would outlive the test.
  const settings = "[defaults]\nhost_key_checking = False\n[ssh_connection]\nssh_args = -C\n";
  writeFileSync(join(cwd, "ansible.cfg"), settings);
  const env = { PATH: ansibleBin + delimiter + process.env.PATH, HOME: cwd, LC_ALL: "C.UTF-8" };
  const ansible = (...args) =>
    execa("ansible", ["-i", "inventory.yaml", "worker", "-e", '{"ansible_become":false}', ...args], {
      ...{ cwd, env, extendEnv: false },
      ...{ stdin: "ignore", all: true, reject: false },
    });
  return { ansible, cwd, sshConfigFile };
}

test("Ansible reads any text in inventoryVars as it was given", async () => {
  const words = "= << ~ null yes N 0o7 010 1_000 1:30 .inf 2026-01-02 !!str *a &a - --- ... % @ ` ' \" \\";
  const characters = [0, 9, 10, 13, 27, 127, 0x80, 0x85, 0x9f, 0xa0, 0x2028, 0x2029, 0xfeff, 0xfffe, 0xffff];
  const values = [
    ...words.split(" "),
    ...characters.map((code) => String.fromCharCode(code)).flatMap((each) => [each, `a ${each} b${each}`]),
    ...["", " ", "a: b # c", "[1]", '{"a": 1}', "word ".repeat(60), `${"line ".repeat(20)}\n  next\n\n`],
    ...["{{ 6 * 7 }}", "{% if %}\u2028", "{# a #}", "#jinja2:variable_start_string:'[['\n[[ 6 * 7 ]]"],
    ...(await fc.sample(fc.string({ unit: "binary" }), { seed: 1, numRuns: 100 })),
  ];
  const names = [...values.keys()].map((index) => ["yes", "null", "y", "OFF"][index] ?? `value_${index}`);
  const vars = Object.fromEntries(names.map((name, index) => [name, values[index]]));
  const { ansible, cwd } = inventoryWith({ vars });
  // A look-up renders a variable as a play would.
  const lookUps = names.map((name) => `lookup('vars', '${name}')`).join(", ");
  const message = `{{ [${lookUps}] | to_json | b64encode }}`;
  writeFileSync(join(cwd, "message.json"), JSON.stringify({ message }));
  const { all } = await ansible("-e", "@message.json", "-m", "debug", "-a", "var=message");
  const [, encoded] = /"message": "([\w+/=]+)"/.exec(all) ?? [];
  expect(encoded, all).toBeDefined();
  expect(JSON.parse(atob(encoded))).toEqual(values);
});

test("Ansible refuses a host whose key has changed, although its own config turns the check off", async () => {
  const identityFile = join(site.dir, "key");
  const { host, port, user, hostKey } = await startSshd(site, {
    authorizedKeys: [await generateKey(identityFile)],
  });
  const { ansible, cwd, sshConfigFile } = inventoryWith({ user });
  const target = { host, port, user, identityFile, knownHostsFile: join(cwd, "known_hosts") };
  writeFileSync(
    sshConfigFile,
    sshConfigText(HOSTS, () => target),
  );
  const logIn = () => ansible("-m", "raw", "-a", "true");

  expect(await logIn()).toMatchObject({ exitCode: 0 });
  expect(readFileSync(target.knownHostsFile, "utf8")).toContain(hostKey);
  const otherKey = await generateKey(join(site.dir, "other-key"));
  writeHostKeys(target.knownHostsFile, { [knownHostName(target)]: otherKey });
  expect(await logIn()).toMatchObject({
    failed: true,
    all: expect.stringContaining("Host key verification failed"),
  });
});
