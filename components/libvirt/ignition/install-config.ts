// The manifests in bootstrap.ign, and whether the install config among them suits the machines.
import ipaddr from "ipaddr.js";
import { z } from "zod";
import { Finding } from "../../platform/findings.ts";
import { oneLine } from "../../platform/text.ts";
import { parseDocuments } from "../../platform/yaml.ts";
import { contains, overlaps } from "../subnets.ts";
import { type IgnitionFile, inlineFile, REGENERATE } from "./file.ts";

/** The machines of a new installation. */
export interface Machines {
  architecture: string;
  /** Their subnet or their addresses, each with its config path. */
  ranges: { place: string; range: string }[];
}

/** The API servers' operator takes an etcd address in these for a placeholder, and the etcd operator refuses them. */
const PLACEHOLDERS = ["192.0.2.0/24", "2001:db8::/32"];
const GO_ARCHITECTURES: Record<string, string> = { x86_64: "amd64", aarch64: "arm64" };

const cidr = z.string().refine((text) => ipaddr.isValidCIDR(text));
const entries = z.array(z.object({ cidr }).transform((entry) => entry.cidr));

/** A part that is missing or malformed goes unchecked, and leaves the others to be checked. */
const installConfig = z.object({
  sshKey: z.string().catch(""),
  controlPlane: z.object({ replicas: z.number().optional(), architecture: z.string().optional() }).catch({}),
  networking: z
    .object({
      clusterNetwork: entries.catch([]),
      serviceNetwork: z.array(cidr).catch([]),
      machineNetwork: entries.catch([]),
    })
    .catch({ clusterNetwork: [], serviceNetwork: [], machineNetwork: [] }),
});
const configMap = z.object({ data: z.object({ "install-config": z.string() }) });

export function readInstallConfig(file: IgnitionFile): z.output<typeof installConfig> | undefined {
  const text = readManifest(file, "cluster-config.yaml", configMap)?.data["install-config"];
  return installConfig.safeParse(documentsIn(text)[0]).data;
}

/** A file of the installer's folder `manifests`, if it is there and has that shape. */
export function readManifest<T>(file: IgnitionFile, name: string, shape: z.ZodType<T>): T | undefined {
  return shape.safeParse(documentsIn(inlineFile(file, `/opt/openshift/manifests/${name}`))[0]).data;
}

/** What the installer wrote is for the cluster to judge, so text that is not YAML only goes unchecked. */
export function documentsIn(text = ""): unknown[] {
  try {
    return parseDocuments(text, "bootstrap.ign");
  } catch {
    return [];
  }
}

export function checkInstallConfig(file: IgnitionFile | undefined, machines: Machines): Finding[] {
  const config = file && readInstallConfig(file);
  const { clusterNetwork = [], serviceNetwork = [], machineNetwork = [] } = config?.networking ?? {};
  const wanted = config?.controlPlane.architecture;
  const actual = GO_ARCHITECTURES[machines.architecture];
  const placeholder = machineNetwork.find((network) => PLACEHOLDERS.some((each) => contains(each, network)));
  const outside = machines.ranges.find(({ range }) => !machineNetwork.some((each) => contains(each, range)));
  const clashes = (networks: readonly string[], problem: (network: string) => string) =>
    networks.flatMap((network) => {
      const found = machines.ranges.find(({ range }) => overlaps(range, network));
      return found ? `${found.place}: ${found.range} ${problem(network)}` : [];
    });
  const givenTo = (users: string, key: string) => (network: string) =>
    `overlaps ${network}, which ${key} in install-config.yaml gives to ${users}. Put the machines on another subnet, or change ${key} and make the installer's files again.`;
  const errors = [
    ...clashes(
      PLACEHOLDERS,
      (network) =>
        `is for documentation, like all of ${network}, and OpenShift does not run etcd there. Put the machines on another subnet, such as 192.168.126.0/24.`,
    ),
    ...clashes(clusterNetwork, givenTo("pods", "networking.clusterNetwork")),
    ...clashes(serviceNetwork, givenTo("services", "networking.serviceNetwork")),
    placeholder &&
      `${file?.source} has networking.machineNetwork ${placeholder}, which is for documentation, and which OpenShift refuses. Set it to the machines' subnet in install-config.yaml. ${REGENERATE}`,
    wanted &&
      actual &&
      wanted !== actual &&
      `${file?.source} is for ${oneLine(wanted)}, and the guests are ${machines.architecture}. Make the files with an openshift-install for ${actual} clusters, or use a hypervisor of that architecture.`,
  ].flatMap((error) => (error ? Finding.error(error) : []));
  if (errors.length > 0 || !outside || machineNetwork.length === 0) return errors;
  return [
    Finding.warning(
      `${outside.place}: ${outside.range} is outside networking.machineNetwork of install-config.yaml (${machineNetwork.join(", ")}), by which OpenShift picks the address of etcd and what bypasses a proxy. Set it to the machines' subnet, and make the installer's files again.`,
    ),
  ];
}
