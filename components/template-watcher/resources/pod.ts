// The watcher's Deployment. Its paths are those of the Containerfile.
import type { types } from "@pulumi/kubernetes";
import type { Spec } from "../config/resolve.ts";
import { labelsOf, PASSPHRASE_KEY, volumeName } from "../plan/installed.ts";
import type { Plan } from "../plan/plan.ts";

const STACK = "watch";
const PORT = 8080;
export const STACK_FILE_KEY = "stack.yaml";

// Pulumi adds its salt to the stack's file, so the file cannot be a read-only mount.
const START = [
  `printf %s "$STACK_FILE" > stacks/Pulumi.${STACK}.yaml`,
  `pulumi stack select --create ${STACK} >&2`,
  `exec shiftyard watch --stack ${STACK} "$@"`,
].join(" && ");

// Pulumi adds a copy of the state to its history on every run, and never removes one.
const PRUNE =
  'while :; do find "$1/.pulumi/history" "$1/.pulumi/backups" -type f -mmin +1440 -delete; sleep 3600; done';

const STATE_MOUNT = { name: "state", mountPath: "/state" };
const RESTRICTED = {
  allowPrivilegeEscalation: false,
  readOnlyRootFilesystem: true,
  capabilities: { drop: ["ALL"] },
};

export function deploymentSpec(spec: Spec, plan: Plan): types.input.apps.v1.DeploymentSpec {
  const labels = labelsOf(spec);
  return {
    replicas: 1,
    // The volume mounts on one node at a time.
    strategy: { type: "Recreate" },
    selector: { matchLabels: labels },
    template: {
      metadata: {
        labels,
        annotations: {
          "kubectl.kubernetes.io/default-container": "watcher",
          "shiftyard/config": plan.configDigest,
        },
      },
      spec: {
        serviceAccountName: spec.name,
        enableServiceLinks: false,
        // No user is named: OpenShift assigns one, and elsewhere the image's own applies.
        securityContext: {
          runAsNonRoot: true,
          fsGroup: plan.fsGroup,
          seccompProfile: { type: "RuntimeDefault" },
        },
        containers: [watcher(spec), pruner(spec)],
        volumes: [
          { name: "state", persistentVolumeClaim: { claimName: volumeName(spec) } },
          { name: "stacks", emptyDir: {} },
          { name: "tmp", emptyDir: {} },
        ],
      },
    },
  };
}

function pruner({ image }: Spec): types.input.core.v1.Container {
  return {
    name: "pruner",
    image,
    args: ["sh", "-c", PRUNE, "sh", STATE_MOUNT.mountPath],
    resources: { requests: { cpu: "1m", memory: "16Mi" }, limits: { memory: "64Mi" } },
    securityContext: RESTRICTED,
    volumeMounts: [STATE_MOUNT],
  };
}

function watcher(spec: Spec): types.input.core.v1.Container {
  const { name, namespace, image, maxRunningVms, maxRunningVmsPerRun, resyncSeconds, memoryGiB } = spec;
  const probe = (path: string) => ({ httpGet: { path, port: "http" }, timeoutSeconds: 5 });
  return {
    name: "watcher",
    image,
    // `args`, unlike `command`, keeps the image's init, which reaps the processes that Pulumi leaves behind.
    args: [
      ...["sh", "-c", START, "sh"],
      `--lease=${namespace}/${name}`,
      `--max-running-vms=${maxRunningVms}`,
      `--max-running-vms-per-run=${maxRunningVmsPerRun}`,
      `--resync-seconds=${resyncSeconds}`,
      "--host=*",
      `--port=${PORT}`,
    ],
    env: [
      { name: "STACK_FILE", valueFrom: { configMapKeyRef: { name, key: STACK_FILE_KEY } } },
      { name: "PULUMI_CONFIG_PASSPHRASE", valueFrom: { secretKeyRef: { name, key: PASSPHRASE_KEY } } },
      { name: "PULUMI_BACKEND_URL", value: `file://${STATE_MOUNT.mountPath}` },
      // Newer CLIs log each run under their home, and would keep 500 MB of that on the Node's disk.
      { name: "PULUMI_LOG_ROTATION_MAX_TOTAL_MB", value: "20" },
    ],
    ports: [{ name: "http", containerPort: PORT }],
    startupProbe: { ...probe("/healthz"), periodSeconds: 5, failureThreshold: 60 },
    livenessProbe: probe("/healthz"),
    readinessProbe: probe("/readyz"),
    resources: {
      requests: { cpu: "100m", memory: "512Mi" },
      limits: { memory: `${Math.round(memoryGiB * 1024)}Mi` },
    },
    securityContext: RESTRICTED,
    volumeMounts: [
      STATE_MOUNT,
      { name: "stacks", mountPath: "/opt/shiftyard/stacks" },
      { name: "tmp", mountPath: "/tmp" },
    ],
  };
}
