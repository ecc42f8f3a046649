import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { onTestFinished, vi } from "vitest";

/**
 * Debian's libvirt has one daemon. This plays one of several that is down: the commands of a group, such as `net`,
 * fail, and all others work. That lasts until the test ends, or calls the function that this gives.
 */
export function stopDaemon(site, group) {
  const bin = site.folder("bin");
  const script = `#!/bin/sh
    uri=$3 && shift 3
    commands=$(printf %s "$*" | sed -E 's/(^|; )(${group})-[^;]*/\\1domid daemon-is-down/g')
    [ "$commands" = "$*" ] || set -- "$commands"
    exec /usr/bin/virsh --quiet --connect "$uri" "$@"`;
  writeFileSync(join(bin, "virsh"), script, { mode: 0o755 });
  const { PATH } = process.env;
  const start = () => void vi.stubEnv("PATH", PATH);
  vi.stubEnv("PATH", `${bin}:${PATH}`);
  onTestFinished(start);
  return start;
}
