import { createHash, X509Certificate } from "node:crypto";
import { count, oneLine } from "../../platform/text.ts";
import { Finding } from "../../platform/findings.ts";
import type { IdentityFile } from "../../platform/ssh/key.ts";
import { readClock } from "../clock.ts";
import { type IgnitionFile, inlineFiles, REGENERATE } from "./file.ts";
import { readInstallConfig } from "./install-config.ts";

const HOUR = 3600_000;
/** A guest takes longer than this to get to its first certificate. */
const CLOCK_TOLERANCE = 60_000;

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
  const { version, fault } = file;
  if (!version.startsWith("3.")) {
    return [
      Finding.error(
        `${file.source} has Ignition spec ${version}. Use spec 3, which OpenShift writes since 4.6.`,
      ),
    ];
  }
  if (fault) return [Finding.error(`${file.source} holds ${fault}. Wrap the installer's own file again.`)];
  if (file.remoteConfigs.some((address) => /:22623\/config\//.test(address))) {
    return [Finding.error(`${file.source} is the config of a master or a worker. Name bootstrap.ign.`)];
  }
  if ([...file.files.keys()].some((path) => path.endsWith("/install-to-disk.sh"))) {
    return [
      Finding.error(
        `${file.source} is a single-node bootstrap-in-place config, which is for a live ISO. Remove bootstrapInPlace from install-config.yaml. ${REGENERATE}`,
      ),
    ];
  }
  return [...checkCertificates(file, now), ...checkKey(file, key, section)];
}

/** Whether the certificates of a bootstrap.ign are valid by the hypervisor's clock, which its guests start with. */
export async function checkClock(
  file: IgnitionFile,
  libvirtUri: string,
  section: string,
): Promise<Finding[]> {
  const periods = validityPeriods(file);
  if (periods.length === 0) return [];
  const clock = await readClock(libvirtUri);
  if (clock === undefined)
    return [
      Finding.note("The hypervisor's clock cannot be read over this libvirtUri, so it was not checked."),
    ];
  const start = Math.max(...periods.map(({ from }) => from));
  const end = Math.min(...periods.map(({ to }) => to));
  // `checkIgnition` reports an end that has passed on this machine too.
  const problem =
    clock < start - CLOCK_TOLERANCE
      ? `are not valid before ${timestamp(start)}`
      : clock >= end && Date.now() < end && `end at ${timestamp(end)}`;
  if (!problem) return [];
  return [
    Finding.error(
      `${section}.libvirtUri: the hypervisor's clock says ${timestamp(clock)}, and the installer's certificates ${problem}. Set that clock, as with \`chronyc makestep\`. If it is right, set the clock of the machine that ran openshift-install, and make the files again.`,
    ),
  ];
}

function timestamp(time: number): string {
  return new Date(time).toISOString().replace(/\.\d+/, "");
}

function validityPeriods(file: IgnitionFile): { path: string; from: number; to: number }[] {
  // The user's own trust bundles may hold old authorities, which harm nothing.
  return inlineFiles(file, /^\/opt\/openshift\/.*\.crt$/).flatMap(({ path, text }) =>
    certificatesIn(text).map(({ validFromDate, validToDate }) => ({
      path,
      from: validFromDate.getTime(),
      to: validToDate.getTime(),
    })),
  );
}

function checkCertificates(file: IgnitionFile, now: number): Finding[] {
  const certificates = validityPeriods(file);
  const [first] = certificates.sort((a, b) => a.to - b.to);
  if (!first) return [];
  const end = timestamp(first.to);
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
  const lines = [
    ...file.coreKeys,
    ...inlineFiles(file, /\/core\/\.ssh\/authorized_keys/).map(({ text }) => text),
  ].join("\n");
  const authorized = (lines.match(/(?<=\s)AAAA[\w+/]+/g) ?? []).map(
    (blob) => `SHA256:${createHash("sha256").update(blob, "base64").digest("base64").replace(/=+$/, "")}`,
  );
  if (key && authorized.includes(key.fingerprint)) return [];
  if (file.remoteConfigs.length > 0 || lines.includes("cert-authority")) {
    return [Finding.note(`${file.source} takes its SSH keys from elsewhere, so the login was not checked.`)];
  }
  // The installer lists sshKey even if that is empty, and then a key of its own for `openshift-install gather`.
  const lacksSshKey = file.coreKeys.includes("") || readInstallConfig(file)?.sshKey.trim() === "";
  if (new Set(authorized).size <= (lacksSshKey ? 1 : 0)) {
    return [
      Finding.error(
        `${file.source} lets no SSH key in as core${authorized.length > 0 ? " but the installer's own" : ""}. Set sshKey in install-config.yaml. ${REGENERATE}`,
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
