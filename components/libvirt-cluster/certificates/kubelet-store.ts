// The kubelet's certificates on a node. Each file there also holds a private key, which never leaves the node.
import type { X509Certificate } from "node:crypto";
import { quote } from "shlex";
import { certificatesIn } from "../../libvirt/ignition/checks.ts";
import { ShiftyardError } from "../../platform/errors.ts";
import { NODE_USER } from "../api/approval.ts";
import type { NodeShell } from "./node-shell.ts";

/** In milliseconds. */
export interface Validity {
  startsAt: number;
  endsAt: number;
}

export interface KubeletCertificates {
  /** The node's own clock, by which its kubelet judges them. */
  now: number;
  client: Validity | undefined;
  serving: Validity | undefined;
}

/** Either what a node has, or why it could not be asked. */
export type CertificatesAnswer =
  { certificates: KubeletCertificates; why?: undefined } | { certificates?: undefined; why: string };

const STORE = "/var/lib/kubelet/pki";
const NEW_KEY = `${STORE}/shiftyard-client.key`;
const READ_SECONDS = 20;
const WRITE_SECONDS = 120;

const READ = `
date +%s
for kind in client server; do
  echo ==
  file=${STORE}/kubelet-$kind-current.pem
  [ ! -e $file ] || sed -n '/^-----BEGIN CERTIFICATE-----/,/^-----END CERTIFICATE-----/p' $file
done`;

export async function askCertificates(shell: NodeShell): Promise<CertificatesAnswer> {
  try {
    const [clock = "", ...files] = (await shell(READ, READ_SECONDS)).split(/^==$/m);
    const [client, serving] = files.map((pem) => {
      const [leaf] = certificatesIn(pem);
      return leaf && { startsAt: leaf.validFromDate.getTime(), endsAt: leaf.validToDate.getTime() };
    });
    return { certificates: { now: timeIn(clock), client, serving } };
  } catch (error) {
    if (error instanceof ShiftyardError) return { why: error.message };
    throw error;
  }
}

/** Has the node make a new key, and gives the request for its client certificate, as PEM. */
export async function makeClientRequest(shell: NodeShell, hostname: string): Promise<string> {
  const subject = quote(`/O=system:nodes/CN=${NODE_USER}${hostname}`);
  // OpenSSL 1.1, as in RHCOS 8, wants a config with this section even when it is given the subject.
  const script = `
umask 077
mkdir -p ${STORE}
config=${STORE}/shiftyard-client.cnf
trap 'rm $config' EXIT
printf '[req]\\ndistinguished_name=name\\n[name]\\n' >$config
openssl req -config $config -new -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout ${NEW_KEY} -subj ${subject}`;
  return (await shell(script, WRITE_SECONDS)).replace(/^[^]*?(?=-----BEGIN)/, "");
}

/**
 * Stores the certificate with the key of the last request, as the kubelet itself would, and restarts the kubelet,
 * which leaves the containers running. Gives the node's time at that restart.
 */
export async function installClientCertificate(
  shell: NodeShell,
  chain: readonly X509Certificate[],
): Promise<number> {
  const script = `
umask 077
chain=${quote(chain.join("").trim())}
if [ "$(echo "$chain" | openssl x509 -noout -pubkey)" != "$(openssl pkey -in ${NEW_KEY} -pubout)" ]; then
  echo "the certificate is not for the key that it made" >&2
  exit 1
fi
file=${STORE}/kubelet-client-$(date +%Y-%m-%d-%H-%M-%S).pem
{ echo "$chain" && cat ${NEW_KEY}; } >$file
sync $file
ln -sf $file ${STORE}/kubelet-client-current.pem
rm ${NEW_KEY}
now=$(date +%s)
systemctl restart kubelet
echo $now`;
  return timeIn(await shell(script, WRITE_SECONDS));
}

/** The last line counts, since a login may print others before it. */
function timeIn(output: string): number {
  const seconds = /(?:^|\n)(\d+)\s*$/.exec(output)?.[1];
  if (!seconds) throw new ShiftyardError("it did not give its time");
  return Number(seconds) * 1000;
}
