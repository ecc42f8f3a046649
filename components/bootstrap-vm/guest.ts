import type { SshTarget } from "../platform/ssh/config.ts";
import type { Stamp } from "./machine.ts";
import type { Spec } from "./config/resolve.ts";

/** How a built VM is logged in to. Its host key is filed under the build, since each build makes a new one. */
export function guestTarget(
  { identityFile, jumpHost }: Spec,
  { instance, build }: Pick<Stamp, "instance" | "build">,
  knownHostsFile: string,
): SshTarget {
  const host = build.ipAddress ?? build.hostname ?? "";
  return {
    host,
    port: 22,
    user: "core",
    identityFile,
    keyAlias: `bootstrap-${instance}`,
    jump: jumpHost,
    knownHostsFile,
  };
}
