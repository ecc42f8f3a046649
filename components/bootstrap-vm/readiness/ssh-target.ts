import type { SshTarget } from "../../platform/ssh/config.ts";
import type { VmMetadata } from "../../libvirt/domains/vm-definition.ts";
import type { Spec } from "../config/resolve.ts";

export type GuestLogin = Pick<Spec, "identityFile" | "jumpHost">;

/** How a built VM is logged in to. Its host key is stored under the instance id, since each build has a new key. */
export function guestSshTarget(
  { identityFile, jumpHost }: GuestLogin,
  { instance, build }: Pick<VmMetadata, "instance" | "build">,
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
