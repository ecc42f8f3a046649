import { chmodSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, expect, it, vi } from "vitest";
import {
  checkIdentityFiles,
  checkKeyPair,
  readPublicKey,
} from "../../../components/rhel-workers/hosts/keys.ts";
import { generateKey } from "../../../sandbox/sshd.ts";
import { specOf } from "../../support/machine-api/rhel-objects.ts";
import { useSite } from "../../support/site.ts";

const site = useSite();

function file(text, mode = 0o600) {
  const path = join(site.folder("files"), "file");
  writeFileSync(path, text, { mode });
  return path;
}

async function newKey() {
  const path = join(site.folder("keys"), "key");
  await generateKey(path);
  return path;
}

const finding = (level, text) => ({ level, message: expect.stringMatching(text) });

afterEach(() => vi.unstubAllEnvs());

it("gives a public key without its comment, and never quotes a private one", () => {
  expect(readPublicKey(file("\uFEFFssh-ed25519 AAAA+/b= me@example.com\r\n"))).toBe("ssh-ed25519 AAAA+/b=");
  expect(() => readPublicKey(file("-----BEGIN OPENSSH PRIVATE KEY-----"))).toThrow(
    /^(?!.*BEGIN).*Name the \.pub file/,
  );
});

it("refuses an identity that ssh would ignore, but only while a host waits to join", async () => {
  const identityFile = await newKey();
  chmodSync(identityFile, 0o640);
  const spec = specOf({ identityFile, bastion: { identityFile: join(site.dir, "absent") } });
  for (const [needed, level] of [
    [true, "error"],
    [false, "note"],
  ]) {
    expect(await checkIdentityFiles(spec, needed)).toEqual([
      finding(level, /^rhelWorkers\.identityFile: .*chmod 600/),
      finding(level, /^rhelWorkers\.bastion\.identityFile: .* does not exist/),
    ]);
  }
});

it.each([
  ["text", async () => file("not a key\n")],
  ["an empty file", async () => file("")],
  ["a key that was cut short", async () => file(readFileSync(await newKey(), "utf8").slice(0, 120))],
  ["a public key with no agent", async () => `${await newKey()}.pub`],
  ["a folder", async () => site.dir],
])("refuses %s as the identity of the hosts or of the bastion", async (_what, make) => {
  vi.stubEnv("SSH_AUTH_SOCK", "");
  const identityFile = await make();
  expect(await checkIdentityFiles(specOf({ identityFile, bastion: { identityFile } }), true)).toEqual([
    finding("error", /^rhelWorkers\.identityFile: .* is (not a|a folder)/),
    finding("error", /^rhelWorkers\.bastion\.identityFile: .* is (not a|a folder)/),
  ]);
});

it("takes a private key as an identity", async () => {
  expect(await checkIdentityFiles(specOf({ identityFile: await newKey() }), true)).toEqual([]);
});

it("warns of an identity that is not the other half of the public key", async () => {
  const [ours, other] = ["ours", "other"].map((name) => join(site.dir, "keys", name));
  await Promise.all([generateKey(ours, "a passphrase"), generateKey(other)]);
  const warnings = (identityFile) => checkKeyPair({ identityFile, publicKeyFile: `${ours}.pub` });
  expect(await warnings(ours)).toEqual([]);
  expect(await warnings(join(site.dir, "absent"))).toEqual([]);
  expect(await warnings(other)).toEqual([finding("warning", /is not the other half/)]);
});
