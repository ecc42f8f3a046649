// Masters fetch their config from api-int.<cluster domain>, so they cannot start while it does not resolve.
import { oneLine } from "../../platform/text.ts";

export interface InternalApi {
  name: string;
  resolves: boolean;
}

/** Prints `api-int NAME yes` or `no`, or nothing if the guest's kubeconfigs have no such name. */
export const INTERNAL_API_SCRIPT = `
api=$(sudo -n cat /opt/openshift/auth/kubeconfig-kubelet /opt/openshift/auth/kubeconfig 2>/dev/null |
  sed -n 's|.*https://\\(api-int\\.[A-Za-z0-9.-]*\\).*|\\1|p' | head -n 1)
[ -z "$api" ] || if getent ahosts "$api" >/dev/null; then echo "api-int $api yes"; else echo "api-int $api no"; fi`;

export function internalApiIn(output: string): InternalApi | undefined {
  const [, name, answer] = /^api-int (\S+) (yes|no)$/m.exec(output) ?? [];
  return name ? { name: oneLine(name), resolves: answer === "yes" } : undefined;
}

export function unresolvedWarning({ name }: InternalApi): string {
  return `${name} does not resolve in the bootstrap VM, and masters fetch their config from that name. Add it to the DNS that the guests use.`;
}
