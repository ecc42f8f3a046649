// On RHEL 9 and Fedora, networks and pools have daemons of their own. One of them can be down while the QEMU daemon
// answers, and a look-up then fails just as it does for an object that does not exist.
import { ShiftyardError } from "../platform/errors.ts";
import { oneLine } from "../platform/text.ts";
import type { Virsh } from "./virsh.ts";

const KINDS = {
  network: { list: "net-list", daemon: "virtnetworkd" },
  pool: { list: "pool-list", daemon: "virtstoraged" },
};

/** For an object whose look-up has failed: returns only if the list of its kind succeeds, and lacks it. */
export async function requireAbsent(
  virsh: Virsh,
  kind: keyof typeof KINDS,
  nameOrUuid: string,
): Promise<void> {
  const { list, daemon } = KINDS[kind];
  const subject = `the ${kind} ${oneLine(nameOrUuid)}`;
  const column = /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/.test(nameOrUuid) ? "--uuid" : "--name";
  const listing = await virsh.run([list, "--all", column]).catch((error: unknown) => {
    if (!(error instanceof ShiftyardError)) throw error;
    throw new ShiftyardError(
      `Cannot tell whether ${subject} exists: ${error.message.replace(/\.$/, "")}. If libvirt has a daemon for each driver there, run \`systemctl start ${daemon}.socket\`.`,
    );
  });
  if (listing.split("\n").some((line) => line.trim() === nameOrUuid))
    throw new ShiftyardError(
      `${virsh.host} lists ${subject}, but does not describe it. Check this login's rights.`,
    );
}
