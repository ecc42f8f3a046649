import { chmodSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync, gzipSync } from "node:zlib";
import { Ajv } from "ajv";
import { beforeAll, describe, expect, test } from "vitest";
import { checkClock, checkIgnition } from "../../../components/libvirt/ignition/checks.ts";
import { inlineFile, parseIgnition } from "../../../components/libvirt/ignition/file.ts";
import { guestConfig } from "../../../components/libvirt/ignition/merge.ts";
import { readIdentityFile } from "../../../components/platform/ssh/key.ts";
import { manifests } from "../../../sandbox/hypervisor/cluster-files.ts";
import { bootstrapIgnition, dataUrl } from "../../../sandbox/hypervisor/installer.ts";
import { generateKey } from "../../../sandbox/sshd.ts";
import { certificate, HOUR, sampleVm, wrapped } from "../../support/libvirt/bootstrap-samples.ts";
import { hasShared, SHARED } from "../../support/shared.ts";
import { useSite } from "../../support/site.ts";

const site = useSite();
const STATIC = {
  hostname: "bootstrap.example.com",
  mac: "52:54:00:00:fa:31",
  netmask: "255.255.254.0",
  gateway: "192.0.2.1",
  dns: ["192.0.2.21", "192.0.2.22"],
  timeZone: "Europe/Tallinn",
};

const parse = (text) =>
  parseIgnition(typeof text === "string" ? text : JSON.stringify(text), "bootstrap.ign");
const merging = (...merge) => ({ ignition: { version: "3.2.0", config: { merge } } });
const decode = ({ source, compression }) => {
  const bytes = Buffer.from(source.split(",")[1], "base64");
  return String(compression ? gunzipSync(bytes) : bytes);
};

function merged(config, version = "3.2.0") {
  const text = bootstrapIgnition("ssh-ed25519 AAAA").replace("3.2.0", version);
  const wrapper = JSON.parse(guestConfig(parse(text), sampleVm(config).build));
  const [first, last] = wrapper.ignition.config.merge.map(decode);
  return { text, wrapper, first, own: JSON.parse(last) };
}

describe("the guest's config", () => {
  test.each(["3.0.0", "3.2.0", "3.5.0"])(
    "holds the installer's %s file unchanged, in its version",
    (version) => {
      const { text, wrapper, first, own } = merged(STATIC, version);
      expect(first).toBe(text);
      expect([wrapper.ignition.version, own.ignition.version]).toEqual([version, version]);
      expect("compression" in wrapper.ignition.config.merge[0]).toBe(version !== "3.0.0");
    },
  );

  test("sets the host name, the time zone and a private keyfile that matches by MAC", () => {
    const { files, links } = merged(STATIC).own.storage;
    expect(files.map((file) => [file.path, file.mode, decode(file.contents)])).toEqual([
      ["/etc/hostname", 0o644, "bootstrap.example.com\n"],
      [
        "/etc/NetworkManager/system-connections/shiftyard.nmconnection",
        0o600,
        expect.stringContaining(
          "mac-address=52:54:00:00:fa:31\n\n[ipv4]\nmethod=manual\naddress1=192.0.2.31/23,192.0.2.1\nmay-fail=false\ndns=192.0.2.21;192.0.2.22;\n",
        ),
      ],
    ]);
    expect(links).toMatchObject([{ path: "/etc/localtime", target: "../usr/share/zoneinfo/Europe/Tallinn" }]);
  });

  test("does not wait for DHCPv4 with a static IPv6 address", () => {
    const [keyfile] = merged({ ipAddress: "2001:DB8:0::31", netmask: 64, gateway: "fe80::1" }).own.storage
      .files;
    expect(decode(keyfile.contents)).toContain(
      "[ipv4]\nmethod=disabled\n\n[ipv6]\nmethod=manual\naddress1=2001:db8::31/64,fe80::1\n",
    );
  });

  test("adds nothing that was not asked for", () => {
    expect(merged({}).own.storage).toEqual({ files: [], links: [] });
  });

  test.skipIf(!hasShared).each(["3.2", "3.4"])("is valid against Ignition's schema %s", (version) => {
    const { $schema, ...schema } = JSON.parse(
      readFileSync(join(SHARED, `coreos/ignition-v${version}.schema.json`), "utf8"),
    );
    const ajv = new Ajv({ strict: false });
    const { wrapper, own } = merged(STATIC, `${version}.0`);
    expect(
      [wrapper, own, { ignition: { version: 3 } }].map((config) => ajv.validate(schema, config)),
    ).toEqual([true, true, false]);
  });
});

describe("the installer's file", () => {
  let publicKey, key;
  const check = (files, loginKey = key) =>
    checkIgnition(parse(bootstrapIgnition(publicKey, files)), loginKey, "bootstrapVm", Date.now());
  const signer = (hours) => ({
    "/opt/openshift/tls/signer.crt": certificate(Date.now()) + certificate(Date.now() - hours * HOUR),
  });

  beforeAll(async () => {
    const path = join(site.dir, "key");
    publicKey = await generateKey(path, "a passphrase");
    rmSync(`${path}.pub`);
    key = await readIdentityFile(path, "identityFile");
  });

  test("passes while fresh, with a key that has a passphrase and no .pub", () => {
    expect(check(signer(1))).toEqual([]);
  });

  test("warns after 12 hours and fails after 24, by any certificate of a bundle", () => {
    expect(check(signer(13))).toMatchObject([
      { level: "warning", message: expect.stringContaining("13 hours old") },
    ]);
    expect(check(signer(25))).toMatchObject([
      { level: "error", message: expect.stringContaining("in a new folder") },
    ]);
  });

  test.each([
    ["merged", (text) => wrapped(text)],
    ["merged twice", (text) => wrapped(wrapped(text))],
    [
      "the replacement",
      (text) => ({ ignition: { version: "3.2.0", config: { replace: { source: dataUrl(text) } } } }),
    ],
    [
      "compressed and percent-encoded",
      (text) =>
        merging({
          compression: "gzip",
          source: `data:,${gzipSync(text).toString("hex").replace(/../g, "%$&")}`,
        }),
    ],
  ])("gets the same findings when it is %s inside another", (_name, wrap) => {
    const text = bootstrapIgnition(publicKey, signer(25));
    const stranger = { path: "other", fingerprint: "SHA256:other" };
    const [plain, inside] = [text, wrap(text)].map((each) =>
      checkIgnition(parse(each), stranger, "vm", Date.now()),
    );
    expect(plain.map(({ level }) => level)).toEqual(["error", "error"]);
    expect(inside).toEqual(plain);
  });

  test("takes a file from the last config that gives its content", () => {
    const having = (contents) => ({
      ignition: { version: "3.2.0" },
      storage: { files: [{ path: "/a", contents }] },
    });
    const children = [{ source: "data:,first" }, { source: "data:,last" }, {}].map(having);
    const parent = merging(...children.map((child) => ({ source: dataUrl(JSON.stringify(child)) })));
    expect(inlineFile(parse({ ...having({ source: "data:,parent" }), ...parent }), "/a")).toBe("last");
  });

  test.each([
    ["cannot be read", () => wrapped('{"ignition": MARKER')],
    ["of Ignition spec 2.2.0", () => wrapped('{"ignition":{"version":"2.2.0"}}')],
    ["more than 10 deep", () => Array.from({ length: 11 }).reduce((text) => wrapped(text), wrapped("{}"))],
    [
      "32 MiB in all",
      () => {
        const [large] = JSON.parse(wrapped(JSON.stringify(merging()).padEnd(2 ** 24))).ignition.config.merge;
        return merging(large, large, large);
      },
    ],
  ])("is refused for an inner config that is or has: %s", (fault, make) => {
    const findings = checkIgnition(parse(make()), key, "vm", 0);
    expect(findings).toEqual([{ level: "error", message: expect.stringContaining(fault) }]);
    expect(findings[0].message).not.toContain("MARKER");
  });

  test("must let in a key besides the one that the installer adds", () => {
    const said = (keys, sshKey, loginKey) => {
      const config = JSON.parse(bootstrapIgnition("", manifests({ publicKey: sshKey })));
      config.passwd.users[0].sshAuthorizedKeys = keys;
      return checkIgnition(parse(config), loginKey, "vm", 0).map(({ message }) => message);
    };
    const installers = "ssh-rsa AAAAB3NzaC1yc2E\n";
    const refused = [expect.stringContaining("but the installer's own. Set sshKey in install-config.yaml")];
    expect(said(["", installers], undefined)).toEqual(refused);
    expect(said([installers], undefined, key)).toEqual(refused);
    expect(said([publicKey, installers], publicKey)).toEqual([]);
    expect(said(["", installers, publicKey], undefined)).toEqual([]);
  });

  test.each([
    [-1, []],
    [
      3,
      [{ level: "error", message: expect.stringMatching(/hypervisor's clock says .* are not valid before/) }],
    ],
  ])(
    "with certificates that start in %i hours by a local hypervisor's clock, gets %j",
    async (hours, findings) => {
      const file = parse(bootstrapIgnition(publicKey, signer(-hours)));
      expect(await checkClock(file, "qemu:///system", "vm")).toEqual(findings);
    },
  );

  test.each([
    [0, []],
    [-2, [{ level: "error", message: expect.stringContaining("are not valid before") }]],
    [30, [{ level: "error", message: expect.stringContaining("certificates end at") }]],
    [NaN, [{ level: "note", message: expect.stringContaining("was not checked") }]],
  ])("on a remote hypervisor whose clock is %d hours ahead, gets %j", async (hours, findings) => {
    const ssh = join(site.folder("bin"), "ssh");
    const script = `#!/bin/sh\necho "$@" >"$0.args"\necho ${Math.ceil((Date.now() + hours * HOUR) / 1000)}\n`;
    writeFileSync(ssh, script, { mode: 0o755 });
    const uri = `qemu+ssh://a%40b@[::1]:2222/system?command=${ssh}&keyfile=/key`;
    expect(await checkClock(parse(bootstrapIgnition(publicKey, signer(1))), uri, "vm")).toEqual(findings);
    expect(readFileSync(`${ssh}.args`, "utf8")).toMatch(/^-p 2222 -l a@b -i \/key .* -- ::1 date \+%s\n$/);
  });

  test("may hold an old authority in the user's own trust bundle", () => {
    expect(check({ "/etc/pki/ca-trust/source/anchors/ca.crt": certificate(Date.now() - 99 * HOUR) })).toEqual(
      [],
    );
  });

  test.each([
    [{ ignition: { version: "2.2.0" } }, "error", "Use spec 3"],
    [{ ignition: { version: "3.2.0" } }, "error", "lets no SSH key in as core"],
    [
      {
        ignition: {
          version: "3.2.0",
          config: { merge: [{ source: "https://api-int.example.com:22623/config/master" }] },
        },
      },
      "error",
      "config of a master or a worker",
    ],
    [
      { ignition: { version: "3.2.0", config: { merge: [{ source: "https://example.com/a.ign" }] } } },
      "note",
      "the login was not checked",
    ],
  ])("%j gets a %s", (config, level, message) => {
    expect(checkIgnition(parse(config), key, "bootstrapVm", 0)).toEqual([
      { level, message: expect.stringContaining(message) },
    ]);
  });

  test.each(['{"ignition": MARKER', '{"ignition":{"version":"MARKER"}}', '"MARKER"'])(
    "is not quoted when it is %s",
    (text) => {
      expect(() => parse(text)).toThrow(/^bootstrap.ign is not (?!.*MARKER)/);
    },
  );

  test("keeps its digest when line endings change, and no other change", () => {
    const text = JSON.stringify({ ignition: { version: "3.2.0" } }, null, 2);
    expect(parse(text.replaceAll("\n", "\r\n")).sha256).toBe(parse(text).sha256);
    expect(parse(`${text} `).sha256).not.toBe(parse(text).sha256);
  });

  test("cannot be used with a key that ssh would ignore", async () => {
    const path = join(site.dir, "open");
    await generateKey(path);
    chmodSync(path, 0o644);
    await expect(readIdentityFile(path, "identityFile")).rejects.toThrow("chmod 600");
  });
});
