// `shiftyard/program`: the Pulumi program that makes components from a stack's file.
import * as pulumi from "@pulumi/pulumi";
import type * as shiftyard from "./index.ts";
import { useCompileCache } from "./platform/compile-cache.ts";
import { failAsOutput, secretConfigKeys } from "./platform/pulumi/sdk-internals.ts";
import type { StackConfig } from "./stack-config.ts";

// Modules load on demand, and from Node's compile cache: a stack pays only for what it enables.
useCompileCache();

export default async function program(): Promise<Record<string, unknown>> {
  const config = await readConfig();
  const { isKubeconfigContent } = await import("./platform/kube/kubeconfig.ts");
  const section = (key: keyof StackConfig) => markSecret(key, config[key]);
  // A kubeconfig's content accounts for a secret in `cluster`, all of which is then encrypted wherever it is
  // stored. Marking the context secret as well would make every output secret.
  const cluster = isKubeconfigContent(config.cluster?.kubeconfig ?? "") ? config.cluster : section("cluster");
  const onCluster = (key: keyof StackConfig) => ({ ...section(key), cluster }) as object;
  const outputs: Record<string, unknown> = {};

  if (config.bootstrapVm) {
    const { BootstrapVm } = await import("./bootstrap-vm/index.ts");
    outputs.bootstrapVm = new BootstrapVm(
      "bootstrap",
      section("bootstrapVm") as shiftyard.BootstrapVmArgs,
    ).outputs;
  }
  if (config.workerPools) {
    const { WorkerPools } = await import("./worker-pools/index.ts");
    const args = onCluster("workerPools") as shiftyard.WorkerPoolsArgs;
    outputs.workerPools = new WorkerPools("pools", args).outputs;
  }
  if (config.libvirtCluster) {
    const { LibvirtCluster } = await import("./libvirt-cluster/index.ts");
    const args = section("libvirtCluster") as shiftyard.LibvirtClusterArgs;
    outputs.libvirtCluster = new LibvirtCluster("cluster", args).outputs;
  }
  if (config.rhelWorkers) {
    const { RhelWorkers } = await import("./rhel-workers/index.ts");
    outputs.rhelWorkers = new RhelWorkers(
      "rhel",
      onCluster("rhelWorkers") as shiftyard.RhelWorkersArgs,
    ).outputs;
  }
  if (config.templatePropagation) {
    const { TemplatePropagation } = await import("./template-propagation/index.ts");
    outputs.templatePropagation = new TemplatePropagation(
      "templates",
      onCluster("templatePropagation"),
    ).outputs;
  }
  if (config.templateWatcher) {
    const { TemplateWatcher } = await import("./template-watcher/index.ts");
    const args = onCluster("templateWatcher") as shiftyard.TemplateWatcherArgs;
    outputs.templateWatcher = new TemplateWatcher("watcher", args).outputs;
  }
  return outputs;
}

// Pulumi calls a default export only in an ES module. Elsewhere it would see an empty program, and delete everything.
failAsOutput(
  program,
  () =>
    new pulumi.RunError(
      'This project is CommonJS, so Pulumi does not call a default export. Write `export = require("shiftyard/program").default;` instead.',
    ),
);

async function readConfig(): Promise<StackConfig> {
  const { readStackConfig } = await import("./stack-config.ts");
  const { asRunError } = await import("./platform/pulumi/component.ts");
  try {
    return readStackConfig(pulumi.runtime.allConfig(), pulumi.getProject());
  } catch (error) {
    throw asRunError(error);
  }
}

function markSecret(key: keyof StackConfig, section: object = {}): object {
  if (!secretConfigKeys().includes(`${pulumi.getProject()}:${key}`)) return section;
  return Object.fromEntries(Object.entries(section).map(([name, value]) => [name, pulumi.secret(value)]));
}
