// libvirt does not tell the time, so it is read by the way that leads to libvirt.
import { execa } from "execa";

/** The hypervisor's time, which its guests start with. Undefined unless it is this machine or is reached by `ssh`. */
export async function readClock(libvirtUri: string): Promise<number | undefined> {
  const uri = URL.parse(libvirtUri);
  if (uri?.protocol !== "qemu+ssh:") return uri && !uri.hostname ? Date.now() : undefined;
  const { hostname, port, username, searchParams } = uri;
  const keyfile = searchParams.get("keyfile");
  // The same login as libvirt makes of this URI.
  const args = [
    ...(port ? ["-p", port] : []),
    ...(username ? ["-l", decodeURIComponent(username)] : []),
    ...(keyfile ? ["-i", keyfile] : []),
    ...["-T", "-e", "none", "-o", "BatchMode=yes"],
    ...(Number(searchParams.get("no_verify")) ? ["-o", "StrictHostKeyChecking=no"] : []),
    ...["--", hostname.replace(/^\[|\]$/g, "") || "localhost", "date +%s"],
  ];
  const options = { reject: false, stdin: "ignore", timeout: 60_000 } as const;
  const { stdout, failed } = await execa(searchParams.get("command") ?? "ssh", args, options);
  const seconds = failed ? undefined : /^\d+$/m.exec(stdout)?.[0];
  return seconds === undefined ? undefined : Number(seconds) * 1000;
}
