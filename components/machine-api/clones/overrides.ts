// The changes that config makes to a source's Machine template.
import { sameJson } from "../../platform/json.ts";
import type { AwsConfig, MachineTemplate } from "../objects.ts";

type BlockDevice = NonNullable<AwsConfig["blockDevices"]>[number];

export interface Overrides {
  instanceType?: string | undefined;
  rootDisk: { sizeGiB?: number; type?: string; iops?: number; kmsKeyArn?: string };
  /** The name that the clone's AMI gives its root device. */
  rootDeviceName: string;
  userDataSecret?: string | undefined;
  /** By id or by Name tag. */
  extraSecurityGroups: readonly string[];
  tags: Record<string, string>;
  nodeLabels: Record<string, string>;
  taints: NonNullable<MachineTemplate["spec"]["taints"]>;
}

/** The Machine API takes a block device without a name for the root device. */
export function isRootDevice(device: BlockDevice, rootDeviceName: string): boolean {
  // Red Hat's own examples write DeviceName, which Go's decoder accepts.
  const name = device.deviceName ?? device.DeviceName;
  return !name || name === rootDeviceName;
}

export function withOverrides(
  { metadata, spec: machine }: MachineTemplate,
  overrides: Overrides,
): MachineTemplate {
  const { nodeLabels, taints } = overrides;
  const labels = { ...machine.metadata?.labels, ...nodeLabels };
  return {
    metadata,
    spec: {
      ...machine,
      ...(isSet(nodeLabels) && { metadata: { ...machine.metadata, labels } }),
      ...(isSet(taints) && { taints: merged(machine.taints, taints, ({ key, effect }) => [key, effect]) }),
      providerSpec: { value: withAwsOverrides(machine.providerSpec.value, overrides) },
    },
  };
}

function withAwsOverrides(aws: AwsConfig, overrides: Overrides): AwsConfig {
  const { instanceType, rootDisk, userDataSecret } = overrides;
  const tags = Object.entries(overrides.tags).map(([name, value]) => ({ name, value }));
  const groups = overrides.extraSecurityGroups.map((group) =>
    /^sg-[0-9a-f]+$/.test(group) ? { id: group } : { filters: [{ name: "tag:Name", values: [group] }] },
  );
  return {
    ...aws,
    ...(instanceType && { instanceType }),
    ...(userDataSecret && { userDataSecret: { name: userDataSecret } }),
    ...(isSet(rootDisk) && { blockDevices: withRootDisk(aws.blockDevices ?? [], overrides) }),
    ...(isSet(groups) && { securityGroups: merged(aws.securityGroups, groups, (group) => group) }),
    ...(isSet(tags) && { tags: merged(aws.tags, tags, (tag) => tag.name) }),
  };
}

function withRootDisk(
  devices: BlockDevice[],
  { rootDisk: { sizeGiB, type, iops, kmsKeyArn }, rootDeviceName }: Overrides,
): BlockDevice[] {
  const root = devices.find((device) => isRootDevice(device, rootDeviceName)) ?? {
    ebs: { encrypted: true, volumeType: "gp3" },
  };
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

/** An extra item replaces an inherited one of the same identity. */
function merged<T>(inherited: T[] = [], extra: T[], identity: (item: T) => unknown): T[] {
  return [
    ...inherited.filter((old) => !extra.some((item) => sameJson(identity(item), identity(old)))),
    ...extra,
  ];
}

function isSet(collection: object): boolean {
  return Object.keys(collection).length > 0;
}
