// bootkube's markers, in /opt/openshift. Releases add their own, so an unknown one counts as progress.
import { INTERNAL_API_SCRIPT } from "./internal-api.ts";

export const MACHINE_CONFIG_PORT = 22623;
export const API_PORT = 6443;

/** These pass before the machine config server starts. */
export const STAGES_BEFORE_CONFIG_SERVER = [
  "openshift-manifests",
  "api-bootstrap",
  "auth-api-bootstrap",
  "config-bootstrap",
  "cvo-bootstrap",
  "etcd-bootstrap",
  "kube-apiserver-bootstrap",
  "kube-controller-manager-bootstrap",
  "kube-scheduler-bootstrap",
  "ingress-operator-bootstrap",
  "node-tuning-bootstrap",
];

/** These pass only once masters run. The machine config server is stopped after the first. */
export const STAGES_AFTER_MASTERS = [
  "cb-bootstrap",
  "cvo-overrides",
  "api-dns-check",
  "api-int-dns-check",
  "bootkube",
];

/** Prints `stage NAME` for each marker as it appears, and `ready` once masters can be served. */
export function watchScript(stage: string): string {
  const serving = STAGES_BEFORE_CONFIG_SERVER.includes(stage)
    ? "true"
    : `passed cb-bootstrap || passed bootkube || curl -ks --noproxy '*' --max-time 5 -o /dev/null https://localhost:${MACHINE_CONFIG_PORT}/healthz`;
  // Each round prints an empty line, which fails and so ends the loop once the connection has gone.
  return `
passed() { case $seen in *" $1 "*) ;; *) return 1 ;; esac; }
seen=' '
while echo; do
  for file in $(ls -Atr /opt/openshift 2>/dev/null); do
    name=\${file%.done}
    [ "$name" = "$file" ] || passed "\${name#.}" || { seen="$seen\${name#.} "; echo "stage \${name#.}"; }
  done
  if passed ${stage} && { ${serving}; }; then ${INTERNAL_API_SCRIPT}
    echo ready
    exit
  fi
  sleep 0.2
done`;
}

/** Prints `unit NAME STATE` and the unit's last lines, for each that is in trouble and for bootkube. */
export const UNITS_SCRIPT = `
# A unit that restarts after each failure, or retries for ever as node-image-pull does, stays "activating".
{ systemctl list-units --type=service --state=failed,activating --plain --no-legend; echo bootkube.service; } |
  awk '!seen[$1]++ { print $1, $3 }' | head -n 6 | while read -r unit state; do
    echo "unit $unit $state"
    sudo -n journalctl --unit "$unit" --lines 8 --no-pager --quiet --output cat </dev/null | sed 's/^/| /'
  done`;
