import { existsSync } from "node:fs";
import { resolvePath } from "../../platform/files.ts";
import { collectError, Finding } from "../../platform/findings.ts";
import { checkIgnition } from "../../libvirt/ignition/checks.ts";
import { type IgnitionFile, readIgnition } from "../../libvirt/ignition/file.ts";
import { checkPrivate, readKey } from "../../libvirt/ignition/local-keys.ts";
import { resolveImage } from "../../libvirt/image/source.ts";
import type { ImageSource } from "../../libvirt/image/read.ts";
import type { BuildSettings } from "../../libvirt/domains/vm-definition.ts";
import { PLACE, type Spec } from "../config/resolve.ts";

/** What the machine that runs Pulumi has. Files are needed only to build, so a VM can do without them. */
export interface LocalFiles {
  ignition: IgnitionFile | undefined;
  image: ImageSource | undefined;
  /** Their checksums. For a file that cannot be read, the checksum that the existing VM was built with. */
  digests: Pick<BuildSettings, "image" | "ignition">;
  /** An error for each file that is absent or broken. */
  readErrors: Finding[];
  /** What to say if the VM is kept: a note for each absent file, and an error for each broken one. */
  findingsIfKept: Finding[];
}

export async function readLocalFiles(
  spec: Spec,
  architecture: string,
  built: BuildSettings | undefined,
): Promise<LocalFiles> {
  const readErrors: Finding[] = [];
  const findingsIfKept: Finding[] = [];
  const read = async <T>(path: string | undefined, known: unknown, work: () => T | Promise<T>) => {
    const errors: Finding[] = [];
    const value = await collectError(errors, work);
    readErrors.push(...errors);
    findingsIfKept.push(...(known && isAbsent(path) ? [notChecked(path)] : errors));
    return value;
  };
  const { ignitionFile, identityFile } = spec;
  const imageFile = spec.image.stream ?? spec.image.file;
  const ignition = ignitionFile
    ? await read(ignitionFile, built?.ignition, () => readIgnition(ignitionFile, `${PLACE}.ignitionFile`))
    : undefined;
  const image = await read(imageFile, built?.image, () =>
    resolveImage(spec.image, architecture, `${PLACE}.image`),
  );
  if (isAbsent(identityFile)) findingsIfKept.push(notChecked(identityFile));
  const digests = {
    ignition: ignitionFile && (ignition?.sha256 ?? built?.ignition),
    image: spec.image.networkBoot ? undefined : (image?.sha256 ?? built?.image),
  };
  return { ignition, image, digests, readErrors, findingsIfKept };
}

/** Whether a new VM can boot from these files, and be logged in to. */
export async function checkLocalFiles(spec: Spec, { ignition, readErrors }: LocalFiles): Promise<Finding[]> {
  const findings = [...readErrors];
  const key = await readKey(findings, spec.identityFile, `${PLACE}.identityFile`);
  await readKey(findings, spec.jumpHost?.identityFile, `${PLACE}.jumpHost.identityFile`);
  if (!ignition) return findings;
  findings.push(...checkIgnition(ignition, key, PLACE, Date.now()));
  if (!spec.identityFile)
    findings.push(Finding.note("identityFile is not set, so the login to the guest was not checked."));
  findings.push(...checkPrivate(spec.ignitionFile ?? "", `${PLACE}.ignitionFile`));
  if (spec.prefixLength && ignition.remoteConfigs.length > 0) {
    findings.push(
      Finding.warning(
        `${ignition.source} fetches another config, and a static address comes too late for that. The guest needs DHCP at first boot.`,
      ),
    );
  }
  return findings;
}

function isAbsent(path: string | undefined): path is string {
  return path !== undefined && !existsSync(resolvePath(path));
}

function notChecked(path: string): Finding {
  return Finding.note(`${path} is not on this machine, so it was not checked.`);
}
