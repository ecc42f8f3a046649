import { copyFileSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import * as pulumi from "@pulumi/pulumi";
import { execa } from "execa";
import * as fc from "fast-check";
import { beforeAll, describe, expect, it } from "vitest";
import { knownHostName, sshArguments, sshConfigBlock } from "../../../components/platform/ssh/config.ts";
import { sshConnection } from "../../../components/platform/ssh/connection.ts";
import { readHostKeys, runScript, writeHostKeys } from "../../../components/platform/ssh/run-script.ts";
import { freePort } from "../../../sandbox/site.ts";
import { generateKey, startSshd } from "../../../sandbox/sshd.ts";
import { useSite } from "../../support/site.ts";

const site = useSite();
const patient = { timeoutSeconds: 40 };
let host, jump, hostKeys;

const target = (changes = {}) => ({
  ...host,
  jump,
  knownHostsFile: join(site.folder("known"), "new folder/known_hosts"),
  ...changes,
});

beforeAll(async () => {
  const start = async (name) => {
    const identityFile = join(site.dir, name);
    const { host, port, user, hostKey } = await startSshd(site, {
      authorizedKeys: [await generateKey(identityFile)],
    });
    hostKeys = { ...hostKeys, [knownHostName({ host, port, user })]: hostKey };
    return { host, port, user, identityFile };
  };
  [host, jump] = [await start("host-key"), await start("jump-key")];
}, 300_000);

describe("runScript", () => {
  it("streams lines through a jump host with another key, and records both host keys", async () => {
    const [lines, reached] = [[], target()];
    const script = "echo one; cat; echo two; exit 3";
    const result = await runScript(reached, script, { ...patient, onLine: (line) => lines.push(line) });
    expect(result).toMatchObject({ exitCode: 3, stdout: "one\ntwo" });
    expect(lines).toEqual(["one", "two"]);
    expect(readHostKeys(reached.knownHostsFile, [host, jump])).toEqual(hostKeys);
  });

  it("tells a closed port, a refused key and a changed host key apart", async () => {
    const pinned = target();
    writeHostKeys(pinned.knownHostsFile, { [knownHostName(host)]: hostKeys[knownHostName(jump)] });
    const attempts = [
      target({ port: await freePort() }),
      target({ identityFile: jump.identityFile }),
      pinned,
    ];
    const results = await Promise.all(
      attempts.map((attempt) => runScript(attempt, "true", { ...patient, onLine: () => undefined })),
    );
    expect(results.map((result) => result.failure)).toEqual(["unreachable", "denied", "hostKeyChanged"]);
  });

  it("ends at its deadline", async () => {
    const result = await runScript(target(), "while echo waiting; do sleep 0.1; done", { timeoutSeconds: 1 });
    expect(result.failure).toBe("timeout");
  });
});

describe("ssh_config", () => {
  it("reaches a host whatever characters the paths hold", async () => {
    const name = fc.string({ unit: fc.constantFrom(..." '\"%\\#$`=;h~é"), minLength: 3, maxLength: 12 });
    const reaches = async (text) => {
      const dir = join(site.folder("odd"), text);
      mkdirSync(dir);
      const moved = (hop, file) => {
        copyFileSync(hop.identityFile, join(dir, file));
        return { ...hop, identityFile: join(dir, file) };
      };
      const knownHostsFile = join(dir, text);
      const odd = { ...moved(host, `a${text}`), jump: moved(jump, `b${text}`), knownHostsFile };
      writeFileSync(join(dir, "config"), sshConfigBlock(["it"], odd));
      expect((await execa("ssh", ["-F", join(dir, "config"), "it", "echo ok"])).stdout).toBe("ok");
      expect(readHostKeys(knownHostsFile, [host, jump])).toEqual(hostKeys);
    };
    await fc.assert(fc.asyncProperty(name, reaches), { seed: 1, numRuns: 5, examples: [[`a b'c"d%e\\`]] });
  });

  it.each([{ identityFile: "${HOME}/key" }, { identityFile: "a\nb" }, { host: "-oProxyCommand=x" }])(
    "refuses %j, which ssh would not take as text",
    (change) => expect(() => sshArguments(target(change))).toThrow(/ssh can(not)? be given/),
  );
});

describe("sshConnection", () => {
  it("is a secret with exactly the keys that remote.Command knows", async () => {
    const connection = sshConnection(target({ extra: 1 }), hostKeys);
    const endpoint = ({ identityFile, ...hop }) => ({
      ...hop,
      privateKey: readFileSync(identityFile, "utf8"),
      hostKey: hostKeys[knownHostName(hop)],
      dialErrorLimit: 32,
    });
    expect(await pulumi.isSecret(connection)).toBe(true);
    expect(await connection.promise()).toStrictEqual({ ...endpoint(host), proxy: endpoint(jump) });
  });

  it("leaves a key that is absent, public or under a passphrase to the agent", async () => {
    const locked = join(site.dir, "locked");
    await generateKey(locked, "a passphrase");
    for (const identityFile of [locked, `${locked}.pub`, `${locked}.absent`]) {
      expect(await sshConnection({ ...host, identityFile }, {}).promise()).not.toHaveProperty("privateKey");
    }
  });
});
