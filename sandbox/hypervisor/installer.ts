// Plays `openshift-install create ignition-configs`.

/** The stages of bootkube up to the one that masters wait for, shortened. */
export const EARLY_STAGES = `
cd /opt/openshift
for stage in openshift-manifests api-bootstrap etcd-bootstrap kube-apiserver-bootstrap; do
  # BusyBox sorts files by whole seconds.
  touch -d "@$((second += 1))" $stage.done
  sleep 0.3
done`;

/** What the guest runs as bootkube.service: the stages, the machine config server, and an API with no nodes. */
export const BOOTKUBE = `${EARLY_STAGES}
mkdir -p /var/lib/api/api/v1
[ -e /var/lib/api/api/v1/nodes ] || echo '{"items":[]}' >/var/lib/api/api/v1/nodes
sync
machine-config-server &
touch mco-bootstrap.done
sync`;

/** A bootstrap.ign that lets the key in as `core`, with more files by path. */
export function bootstrapIgnition(publicKey: string, files: Record<string, string> = {}): string {
  const contents = { "/usr/local/bin/bootkube.sh": BOOTKUBE, "/opt/openshift/README": "", ...files };
  return ignitionConfig(publicKey, contents);
}

export function ignitionConfig(publicKey: string, contents: Record<string, string>): string {
  return JSON.stringify({
    ignition: { version: "3.2.0" },
    passwd: { users: [{ name: "core", sshAuthorizedKeys: [publicKey] }] },
    storage: {
      files: Object.entries(contents).map(([path, text]) => ({
        path,
        overwrite: true,
        mode: 0o600,
        contents: { source: dataUrl(text) },
      })),
    },
  });
}

export function dataUrl(text: string): string {
  return `data:text/plain;charset=utf-8;base64,${Buffer.from(text).toString("base64")}`;
}
