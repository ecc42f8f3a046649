import { execFileSync } from "node:child_process";
import { createHash, X509Certificate } from "node:crypto";
import { gzipSync } from "node:zlib";
import { defineVm } from "../../../components/bootstrap-vm/plan/desired-vm.ts";
import { resolveConfig } from "../../../components/bootstrap-vm/config/resolve.ts";

export const HOUR = 3600_000;

export const sha256 = (bytes) => createHash("sha256").update(bytes).digest("hex");

/** The least that a `bootstrapVm` section must say. */
export const MINIMAL = {
  libvirtUri: "qemu:///system",
  image: { file: "rhcos.qcow2" },
  ignitionFile: "bootstrap.ign",
  ipAddress: "192.0.2.31",
};

export function sampleVm(config = {}, resolved = {}) {
  return defineVm(resolveConfig({ ...MINIMAL, ...config }), {
    owner: "0123456789abcdef",
    poolPath: "/var/lib/libvirt/images",
    name: "lab-bootstrap",
    architecture: "x86_64",
    image: "a".repeat(64),
    ignition: "b".repeat(64),
    ...resolved,
  });
}

/** A certificate that lasts 24 hours from `issued`, as the installer's do. OpenSSL 3.0 cannot backdate one. */
export function certificate(issued) {
  const flags = "req -x509 -newkey ed25519 -nodes -subj /CN=signer -days 1 -keyout /dev/null -outform DER";
  const der = execFileSync("openssl", flags.split(" "), { stdio: ["ignore", "pipe", "ignore"] });
  const times = [issued, issued + 24 * HOUR].map((time) =>
    new Date(time).toISOString().replace(/\D/g, "").slice(2, 14),
  );
  const backdated = der.toString("latin1").replace(/\d{12}(?=Z)/g, () => times.shift());
  return new X509Certificate(Buffer.from(backdated, "latin1")).toString();
}

/** An Ignition config inside another that adds a file, as Butane's `ignition.config.merge` makes it. */
export function wrapped(text) {
  const child = { compression: "gzip", source: `data:;base64,${gzipSync(text).toString("base64")}` };
  return JSON.stringify({
    ignition: { version: "3.2.0", config: { merge: [child] } },
    storage: { files: [{ path: "/etc/motd", contents: { source: "data:,hello" } }] },
  });
}

/** Bytes that start as a qcow2 of this virtual size does. */
export function qcow2(virtualBytes, rest = Buffer.alloc(4096, "data")) {
  const header = Buffer.alloc(512);
  header.write("QFI\xfb", "latin1");
  header.writeUInt32BE(3, 4);
  header.writeUInt32BE(16, 20);
  header.writeBigUInt64BE(BigInt(virtualBytes), 24);
  header.writeUInt32BE(104, 100);
  return Buffer.concat([header, rest]);
}

export const xz = (input) => execFileSync("xz", ["-1"], { input, maxBuffer: 2 ** 30 });

/** What the cluster's API answers, by path, as an installation gets further. */
export const NO_MASTERS = { "/api/v1/nodes": { items: [] } };
export const JOINED = { "/api/v1/nodes": { items: [{ metadata: { name: "master-0" } }] } };
export const BOOTKUBE_DONE = {
  ...JOINED,
  "/api/v1/namespaces/kube-system/configmaps/bootstrap": { data: { status: "complete" } },
};
export const ETCD_STATUS = { conditions: [{ type: "EtcdBootstrapMemberRemoved", status: "True" }] };
export const COMPLETE = {
  ...BOOTKUBE_DONE,
  "/apis/operator.openshift.io/v1/etcds/cluster": { status: ETCD_STATUS },
};
