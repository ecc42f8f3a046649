// A clone's manifest, from its blueprint and the config.
import { digest, sameJson } from "../platform/json.ts";
import {
  type AwsConfig,
  CLUSTER_LABEL,
  MACHINE_SETS,
  NAMESPACE,
  type Selector,
  type Template,
} from "./machine-api.ts";
import {
  type Blueprint,
  encodeMark,
  IMAGE_ANNOTATION,
  type ImagePin,
  OWNER_LABEL,
  ownerLabel,
  SOURCE_ANNOTATION,
  STACK_ANNOTATION,
} from "./marks.ts";
import type { Spec } from "./config/resolve.ts";

const MAX_LABEL_LENGTH = 63;
const RHEL_ROOT_DEVICE = "/dev/sda1";

type BlockDevice = NonNullable<AwsConfig["blockDevices"]>[number];

export interface Manifest {
  apiVersion: string;
  kind: "MachineSet";
  metadata: {
    name: string;
    namespace: string;
    labels: Record<string, string>;
    annotations: Record<string, string>;
  };
  spec: { replicas: number; deletePolicy: "Oldest"; selector: Selector; template: Template };
}

/** What all clones of a component have in common. */
export interface Common {
  stack: string;
  image: { id: string } | ImagePin;
  /** The key pair's name, or the Output that will be. */
  keyName: unknown;
}

/** The name is also a label's value. One that would not fit is cut, and kept distinct by a digest. */
export function cloneName(source: string, suffix: string): string {
  const whole = `${source}-${suffix}`;
  if (whole.length <= MAX_LABEL_LENGTH) return whole;
  const tail = `-${digest(source).slice(0, 8)}-${suffix}`;
  return source.slice(0, MAX_LABEL_LENGTH - tail.length).replace(/[.-]+$/, "") + tail;
}

export function isRootDevice(device: BlockDevice): boolean {
  // Red Hat's own examples write DeviceName, which Go's decoder accepts.
  const name = device.deviceName ?? device.DeviceName;
  return !name || name === RHEL_ROOT_DEVICE;
}

export function manifestOf(
  { name, blueprint, replicas }: { name: string; blueprint: Blueprint; replicas: number },
  spec: Spec,
  { stack, image, keyName }: Common,
): Manifest {
  const template = withOverrides(blueprint.template, spec);
  const value = { ...template.spec.providerSpec.value, ami: { id: image.id }, keyName };
  const cluster = template.metadata.labels?.[CLUSTER_LABEL];
  return {
    apiVersion: MACHINE_SETS.apiVersion,
    kind: "MachineSet",
    metadata: {
      name,
      namespace: NAMESPACE,
      labels: { ...(cluster && { [CLUSTER_LABEL]: cluster }), [OWNER_LABEL]: ownerLabel(stack) },
      annotations: {
        [STACK_ANNOTATION]: stack,
        [SOURCE_ANNOTATION]: encodeMark(blueprint),
        ...("request" in image && { [IMAGE_ANNOTATION]: encodeMark(image) }),
        // A constant manager still owns its fields after a lost state file. Force takes them from `oc`.
        "pulumi.com/patchFieldManager": "shiftyard",
        "pulumi.com/patchForce": "true",
      },
    },
    spec: {
      replicas,
      // This is what makes scaling up and down again a rotation.
      deletePolicy: "Oldest",
      selector: blueprint.selector,
      template: { ...template, spec: { ...template.spec, providerSpec: { value } } },
    },
  };
}

function withOverrides({ metadata, spec: machine }: Template, spec: Spec): Template {
  const { nodeLabels, taints } = spec;
  const labels = { ...machine.metadata?.labels, ...nodeLabels };
  return {
    metadata,
    spec: {
      ...machine,
      ...(isSet(nodeLabels) && { metadata: { ...machine.metadata, labels } }),
      ...(isSet(taints) && { taints: merged(machine.taints, taints, ({ key, effect }) => [key, effect]) }),
      providerSpec: { value: withAwsOverrides(machine.providerSpec.value, spec) },
    },
  };
}

function withAwsOverrides(aws: AwsConfig, spec: Spec): AwsConfig {
  const { instanceType, rootDisk, userDataSecret } = spec;
  const tags = Object.entries(spec.tags).map(([name, value]) => ({ name, value }));
  const groups = spec.extraSecurityGroups.map((group) =>
    /^sg-[0-9a-f]+$/.test(group) ? { id: group } : { filters: [{ name: "tag:Name", values: [group] }] },
  );
  return {
    ...aws,
    ...(instanceType && { instanceType }),
    ...(userDataSecret && { userDataSecret: { name: userDataSecret } }),
    ...(isSet(rootDisk) && { blockDevices: withRootDisk(aws.blockDevices ?? [], rootDisk) }),
    ...(isSet(groups) && { securityGroups: merged(aws.securityGroups, groups, (group) => group) }),
    ...(isSet(tags) && { tags: merged(aws.tags, tags, (tag) => tag.name) }),
  };
}

function withRootDisk(
  devices: BlockDevice[],
  { sizeGiB, type, iops, kmsKeyArn }: Spec["rootDisk"],
): BlockDevice[] {
  const root = devices.find(isRootDevice) ?? { ebs: { encrypted: true, volumeType: "gp3" } };
  // EC2 refuses the performance settings of one volume type on another.
  const { iops: oldIops, throughput, throughputMib, ...portable } = root.ebs ?? {};
  const ebs = {
    ...(type && type !== root.ebs?.volumeType ? { ...portable, volumeType: type } : root.ebs),
    ...(sizeGiB && { volumeSize: sizeGiB }),
    ...(iops && { iops }),
    ...(kmsKeyArn && { encrypted: true, kmsKey: { arn: kmsKeyArn } }),
  };
  return [{ ...root, ebs }, ...devices.filter((device) => device !== root)];
}

function merged<T>(base: T[] = [], extra: T[], identity: (item: T) => unknown): T[] {
  return [...base.filter((old) => !extra.some((item) => sameJson(identity(item), identity(old)))), ...extra];
}

function isSet(collection: object): boolean {
  return Object.keys(collection).length > 0;
}
