import type { JsonObject } from "../../components/platform/json.ts";
import type { Kind, KubeObject } from "../../components/platform/kube/objects.ts";
import type { Cluster } from "../cluster.ts";
import { openCrd } from "../crd.ts";
import type { Settings } from "./rules/objects.ts";

export const CRDS: Kind = { apiVersion: "apiextensions.k8s.io/v1", plural: "customresourcedefinitions" };
export const KUBEVIRTS: Kind = { apiVersion: "kubevirt.io/v1", plural: "kubevirts" };
export const DATA_VOLUMES: Kind = { apiVersion: "cdi.kubevirt.io/v1beta1", plural: "datavolumes" };

const DOMAIN = ".spec.template.spec.domain";

/** What the KubeVirt object says. A field that is undefined is left out of it. */
export type Configuration = Omit<Settings, "strategy"> & { strategy?: Settings["strategy"] | undefined };

/** As OpenShift Virtualization sets KubeVirt up. */
export const USUAL_CONFIGURATION: Configuration = {
  version: "v1.9.0",
  strategy: "LiveUpdate",
  workloadUpdateMethods: ["LiveMigrate"],
};

export function kubeVirtObject(given: Configuration = USUAL_CONFIGURATION): KubeObject {
  const { version, strategy, referencePolicy, workloadUpdateMethods, featureGates } = given;
  const configuration = {
    ...(strategy && { vmRolloutStrategy: strategy }),
    ...(referencePolicy && { instancetype: { referencePolicy } }),
    ...(featureGates && { developerConfiguration: { featureGates } }),
  };
  return {
    apiVersion: KUBEVIRTS.apiVersion,
    kind: "KubeVirt",
    metadata: { namespace: "kubevirt", name: "kubevirt" },
    spec: { configuration, workloadUpdateStrategy: workloadUpdateMethods ? { workloadUpdateMethods } : {} },
    status: { phase: "Deployed", observedKubeVirtVersion: version },
  };
}

/** KubeVirt lets every logged-in user read its object. */
function defaultRole(): KubeObject[] {
  const apiVersion = "rbac.authorization.k8s.io/v1";
  const name = "kubevirt.io:default";
  const rules = [{ apiGroups: ["kubevirt.io"], resources: ["kubevirts"], verbs: ["get", "list"] }];
  return [
    { apiVersion, kind: "ClusterRole", metadata: { name }, rules },
    {
      apiVersion,
      kind: "ClusterRoleBinding",
      metadata: { name },
      roleRef: { kind: "ClusterRole", name },
      subjects: [{ kind: "Group", name: "system:authenticated" }],
    },
  ];
}

/** Installs Templates, VMs, instances and the KubeVirt object. `vmSchema` is KubeVirt's own, for those who have it at hand. */
export async function installKubeVirtCrds(cluster: Cluster, vmSchema?: JsonObject): Promise<void> {
  const columns = {
    Status: ".status.printableStatus",
    Sockets: `${DOMAIN}.cpu.sockets`,
    Memory: `${DOMAIN}.memory.guest`,
  };
  const vms = openCrd("kubevirt.io/v1", "VirtualMachine", {
    shortNames: ["vm", "vms"],
    subresources: { status: {} },
    columns,
  });
  const [version] = (vms.spec as { versions: JsonObject[] }).versions;
  if (version && vmSchema) version.schema = { openAPIV3Schema: vmSchema };
  await cluster.apply(
    // OpenShift serves Templates from an API server of its own, so there is no real CRD.
    openCrd("template.openshift.io/v1", "Template"),
    openCrd("kubevirt.io/v1", "VirtualMachineInstance", { shortNames: ["vmi", "vmis"] }),
    vms,
    openCrd(KUBEVIRTS.apiVersion, "KubeVirt", { shortNames: ["kv"] }),
    kubeVirtObject(),
    ...defaultRole(),
  );
  await cluster.namespace("openshift");
}

/** Each CRD costs the API server CPU, so these are installed only on request. */
const OPTIONAL = {
  instancetypes: () =>
    ["Instancetype", "Preference", "ClusterInstancetype", "ClusterPreference"].map((kind) =>
      openCrd("instancetype.kubevirt.io/v1beta1", `VirtualMachine${kind}`, {
        clusterScoped: kind.startsWith("Cluster"),
      }),
    ),
  vmTemplates: () => {
    const crd = openCrd("template.kubevirt.io/v1beta1", "VirtualMachineTemplate");
    const { versions } = crd.spec as { versions: JsonObject[] };
    versions.push({ ...versions[0], name: "v1alpha1", storage: false });
    return [crd];
  },
  dataVolumes: () => [openCrd(DATA_VOLUMES.apiVersion, "DataVolume", { shortNames: ["dv"] })],
  operations: () => [
    openCrd("kubevirt.io/v1", "VirtualMachineInstanceMigration"),
    openCrd("export.kubevirt.io/v1beta1", "VirtualMachineExport"),
  ],
  networks: () => [openCrd("k8s.cni.cncf.io/v1", "NetworkAttachmentDefinition")],
};

export type OptionalCrds = keyof typeof OPTIONAL;

/** Call it before `KubeVirt.start`. A CRD among `real` takes the place of the stand-in with its name. */
export async function installOptionalCrds(
  cluster: Cluster,
  wanted: OptionalCrds[],
  real: KubeObject[] = [],
): Promise<void> {
  const standIns = wanted.flatMap((group) => OPTIONAL[group]());
  await Promise.all(
    standIns.map((crd) =>
      cluster.apply(real.find(({ metadata }) => metadata.name === crd.metadata.name) ?? crd),
    ),
  );
}
