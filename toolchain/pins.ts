// Every pinned version but Node's, which is in `run`. A change here makes the next `run` look again.

export const CONDA_TOOLS = {
  cluster: ["kubernetes-server=1.34.3", "etcd=3.4.16", "openshift-cli=4.20.2"],
  kubelet: ["kubernetes-node=1.34.3"],
  ansible: ["ansible-core=2.20.3"],
  linters: ["shellcheck=0.11.0", "actionlint=1.7.12"],
  go: ["go-nocgo>=1.24.7,<1.27"],
  "pulumi-cli": ["pulumi-core=3.125.0"],
} as const;

/** The official release, for machines that can download it. */
export const PULUMI_RELEASE = "3.277.0";

/** The last release of this module that holds the Node.js language host. */
export const LANGUAGE_HOST_MODULE = "github.com/pulumi/pulumi/sdk/v3@v3.68.0";

export const KUBERNETES_PLUGIN_MODULE =
  "github.com/pulumi/pulumi-kubernetes/provider/v4@v4.0.0-20260115033456-f47bc2d6f199";

export const MACHINE_API_MODULE =
  "github.com/openshift/machine-api-operator@v0.2.1-0.20260226113419-88465550a74b";

/** The versions that the SDKs in package-lock.json ask the engine for. */
export const PLUGIN_VERSIONS = { kubernetes: "4.34.2", command: "1.2.1" } as const;
