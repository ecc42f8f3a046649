import { createHash } from "node:crypto";
import { gzipSync } from "node:zlib";
import type { IgnitionFile } from "./file.ts";
import type { BuildSettings } from "../domains/vm-definition.ts";

/** The config that the guest reads: the installer's file as it is, then Shiftyard's, since the last one wins. */
export function guestConfig(installer: IgnitionFile, build: BuildSettings): string {
  // The guest is only known to accept the version that its installer wrote.
  const { version } = installer;
  // The time that Ignition takes to read fw_cfg grows with the square of the size. Spec 3.0 has no gzip.
  const compress = !/^3\.[01]\./.test(version);
  const children = [installer.text, JSON.stringify({ ignition: { version }, storage: settings(build) })];
  const merge = children.map((child) => ({
    source: dataUrl(compress ? gzipSync(child) : child),
    ...(compress && { compression: "gzip" }),
    verification: { hash: `sha512-${createHash("sha512").update(child).digest("hex")}` },
  }));
  return JSON.stringify({ ignition: { version, config: { merge } } });
}

function settings(build: BuildSettings): object {
  // Ignition merges files field by field, so an unset compression would be inherited from a file of the same
  // path in the installer's config.
  const file = (path: string, mode: number, text: string) => ({
    path,
    mode,
    overwrite: true,
    contents: { source: dataUrl(text), compression: "" },
  });
  const { hostname, prefixLength, timeZone } = build;
  // NetworkManager ignores a keyfile that others can read.
  const connection = "/etc/NetworkManager/system-connections/shiftyard.nmconnection";
  return {
    files: [
      ...(hostname ? [file("/etc/hostname", 0o644, `${hostname}\n`)] : []),
      ...(prefixLength ? [file(connection, 0o600, keyfile(build))] : []),
    ],
    links: timeZone
      ? [{ path: "/etc/localtime", target: `../usr/share/zoneinfo/${timeZone}`, overwrite: true }]
      : [],
  };
}

function keyfile({ mac, ipAddress = "", prefixLength, gateway, dns }: BuildSettings): string {
  const familyOf = (address: string) => (address.includes(":") ? "ipv6" : "ipv4");
  const section = (family: string) => {
    const servers = dns.filter((server) => familyOf(server) === family);
    const address = [`${ipAddress}/${prefixLength}`, ...(gateway ? [gateway] : [])].join(",");
    const method =
      familyOf(ipAddress) === family
        ? ["method=manual", `address1=${address}`, "may-fail=false"]
        : [`method=${family === "ipv4" && servers.length === 0 ? "disabled" : "auto"}`];
    return [`[${family}]`, ...method, ...(servers.length > 0 ? [`dns=${servers.join(";")};`] : [])];
  };
  // Interface names vary with the machine type, and the MAC does not.
  const sections = [
    ["[connection]", "id=shiftyard", "type=ethernet"],
    ["[ethernet]", `mac-address=${mac}`],
    section("ipv4"),
    section("ipv6"),
  ];
  return sections.map((lines) => `${lines.join("\n")}\n`).join("\n");
}

function dataUrl(content: string | Buffer): string {
  return `data:;base64,${Buffer.from(content).toString("base64")}`;
}
