import { createHash, X509Certificate } from "node:crypto";
import { count, oneLine } from "../../platform/text.ts";
import { Finding } from "../../platform/findings.ts";
import type { IdentityFile } from "../../platform/ssh/key.ts";
import { type IgnitionFile, inlineFiles, referencedConfigs } from "./file.ts";

const HOUR = 3600_000;
const REGENERATE = "Run `openshift-install create ignition-configs` again, in a new folder.";

/**
 * Whether a new VM can boot from this bootstrap.ign, and be logged in to with the key. Do not call it for a VM
 * that exists, since the certificates expire after a day. `section` is the config section with `identityFile`.
 */
export function checkIgnition(
  file: IgnitionFile,
  key: IdentityFile | undefined,
  section: string,
  now: number,
): Finding[] {
  const { version } = file.config.ignition;
  if (!version.startsWith("3.")) {
    return [
      Finding.error(
        `${file.source} has Ignition spec ${version}. Use spec 3, which OpenShift writes since 4.6.`,
      ),
    ];
  }
  if (referencedConfigs(file).some((address) => /:22623\/config\//.test(address))) {
    return [Finding.error(`${file.source} is the config of a master or a worker. Name bootstrap.ign.`)];
  }
  if (file.config.storage?.files?.some(({ path }) => path.endsWith("/install-to-disk.sh"))) {
    return [
      Finding.error(
        `${file.source} is a single-node bootstrap-in-place config, which is for a live ISO. Remove bootstrapInPlace from install-config.yaml. ${REGENERATE}`,
      ),
    ];
  }
  return [...checkCertificates(file, now), ...checkKey(file, key, section)];
}

function checkCertificates(file: IgnitionFile, now: number): Finding[] {
  // The user's own trust bundles may hold old authorities, which harm nothing.
  const certificates = inlineFiles(file, /^\/opt\/openshift\/.*\.crt$/).flatMap(({ path, text }) =>
    certificatesIn(text).map(({ validFromDate, validToDate }) => ({
      path,
      from: validFromDate.getTime(),
      to: validToDate.getTime(),
    })),
  );
  const [first] = certificates.sort((a, b) => a.to - b.to);
  if (!first) return [];
  const end = new Date(first.to).toISOString().replace(".000", "");
  if (first.to <= now) {
    const expired = count(certificates.filter(({ to }) => to <= now).length, "expired certificate");
    return [
      Finding.error(`${file.source} holds ${expired}; ${oneLine(first.path)} ended at ${end}. ${REGENERATE}`),
    ];
  }
  const age = now - first.from;
  return age > 12 * HOUR
    ? [
        Finding.warning(
          `${file.source} is ${Math.floor(age / HOUR)} hours old, and expires at ${end}. After 12 hours, certificates may rotate in mid-installation. ${REGENERATE}`,
        ),
      ]
    : [];
}

export function certificatesIn(text: string): X509Certificate[] {
  return (text.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g) ?? []).flatMap((pem) => {
    try {
      return [new X509Certificate(pem)];
    } catch {
      return [];
    }
  });
}

function checkKey(file: IgnitionFile, key: IdentityFile | undefined, section: string): Finding[] {
  const core = file.config.passwd?.users?.find(({ name }) => name === "core");
  const lines = [
    ...(core?.sshAuthorizedKeys ?? []),
    ...inlineFiles(file, /\/core\/\.ssh\/authorized_keys/).map(({ text }) => text),
  ].join("\n");
  const authorized = (lines.match(/(?<=\s)AAAA[\w+/]+/g) ?? []).map(
    (blob) => `SHA256:${createHash("sha256").update(blob, "base64").digest("base64").replace(/=+$/, "")}`,
  );
  if (key && authorized.includes(key.fingerprint)) return [];
  if (referencedConfigs(file).length > 0 || lines.includes("cert-authority")) {
    return [Finding.note(`${file.source} takes its SSH keys from elsewhere, so the login was not checked.`)];
  }
  if (authorized.length === 0) {
    return [
      Finding.error(
        `${file.source} lets no SSH key in as core. Set sshKey in install-config.yaml. ${REGENERATE}`,
      ),
    ];
  }
  return key
    ? [
        Finding.error(
          `${section}.identityFile: ${key.path} (${key.fingerprint}) is not a key that the Ignition file lets in as core. Use the one of sshKey in install-config.yaml.`,
        ),
      ]
    : [];
}
