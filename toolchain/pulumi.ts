import { copyFileSync, existsSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { cached, cachedPath, say, setting } from "./cache.ts";
import { condaTools } from "./conda.ts";
import { buildGo } from "./go.ts";
import * as pins from "./pins.ts";
import { noteProgress, showingProgress } from "./progress.ts";
import { downloadRelease } from "./release.ts";

/** A folder with `bin/pulumi`: the official release, or where that cannot be had, one made from registries. */
export function installPulumi(): Promise<string> {
  const recipe = [
    pins.PULUMI_RELEASE,
    pins.CONDA_TOOLS["pulumi-cli"],
    pins.LANGUAGE_HOST_MODULE,
    pins.PLUGIN_VERSIONS,
  ];
  return cached("pulumi", recipe, async (folder) => {
    if (process.env.SHIFTYARD_OFFLINE !== "1" && (await downloadRelease(folder))) return;
    await assembleFromRegistries(folder);
  });
}

async function assembleFromRegistries(folder: string): Promise<void> {
  const bin = join(folder, "bin");
  mkdirSync(bin);
  say("compiling Pulumi's Node.js language host (about a minute)");
  const [cli, source] = await Promise.all([
    condaTools("pulumi-cli"),
    buildGo(folder, {
      module: pins.LANGUAGE_HOST_MODULE,
      main: "github.com/pulumi/pulumi/sdk/v3/nodejs/cmd/pulumi-language-nodejs",
      output: join(bin, "pulumi-language-nodejs"),
    }),
  ]);
  // The CLI looks for its helpers beside its own file, so a link would not do.
  copyFileSync(join(cli, "pulumi"), join(bin, "pulumi"));
  const dynamicHost = "pulumi-resource-pulumi-nodejs";
  writeFileSync(join(bin, dynamicHost), readFileSync(join(source, "nodejs/dist", dynamicHost)), {
    mode: 0o755,
  });

  const binary = `$SHIFTYARD_CACHE/kubernetes-plugin/${KUBERNETES_PLUGIN}`;
  writeLauncher(folder, "kubernetes", [
    `[ -x "${binary}" ] || node "$SHIFTYARD_CHECKOUT/toolchain/install.ts" kubernetes-plugin >&2 || exit`,
    `exec "${binary}" "$@"`,
  ]);
  writeLauncher(folder, "command", ['exec node "$SHIFTYARD_CHECKOUT/toolchain/command-plugin/main.ts" "$@"']);
  say("the official Command plugin cannot be downloaded, so a stand-in runs commands (docs/sandbox.md)");
}

function writeLauncher(folder: string, plugin: keyof typeof pins.PLUGIN_VERSIONS, lines: string[]): void {
  const home = join(folder, "home/plugins", `resource-${plugin}-v${pins.PLUGIN_VERSIONS[plugin]}`);
  mkdirSync(home, { recursive: true });
  writeFileSync(join(home, `pulumi-resource-${plugin}`), ["#!/bin/sh", ...lines, ""].join("\n"), {
    mode: 0o755,
  });
}

/** Where a private PULUMI_HOME finds plugins. With the official release, Pulumi downloads them there. */
export function pluginFolder(): string {
  const folder = join(setting("SHIFTYARD_CACHE"), isFromRegistries() ? "pulumi/home/plugins" : "plugins");
  mkdirSync(folder, { recursive: true });
  return folder;
}

/** Such a Pulumi brings its own plugins, and cannot download any. */
export function isFromRegistries(): boolean {
  return existsSync(join(setting("SHIFTYARD_CACHE"), "pulumi/home"));
}

const KUBERNETES_PLUGIN = "plugin";
const KUBERNETES_MAIN = `package main

import "github.com/pulumi/pulumi-kubernetes/provider/v4/pkg/provider"

func main() { provider.Serve("kubernetes", "${pins.PLUGIN_VERSIONS.kubernetes}", []byte("{}"), []byte("{}")) }
`;
const KUBERNETES_RECIPE = [pins.KUBERNETES_PLUGIN_MODULE, KUBERNETES_MAIN];

/** Where the plugin's launcher looks for the compiled plugin, once it exists. */
export function kubernetesPluginFolder(): string {
  return cachedPath("kubernetes-plugin", KUBERNETES_RECIPE);
}

/** Whether Pulumi can run a stack that uses the Kubernetes plugin without a compile. */
export function hasKubernetesPlugin(): boolean {
  return !isFromRegistries() || existsSync(kubernetesPluginFolder());
}

async function compileKubernetesPlugin(signal?: AbortSignal): Promise<void> {
  const compile = async (folder: string) => {
    writeFileSync(join(folder, "main.go"), KUBERNETES_MAIN);
    await buildGo(folder, {
      module: pins.KUBERNETES_PLUGIN_MODULE,
      main: ".",
      output: KUBERNETES_PLUGIN,
      background: true,
      signal,
      onProgress: (compiled, total) => noteProgress(kubernetesPluginFolder(), compiled, total),
    });
  };
  await cached("kubernetes-plugin", KUBERNETES_RECIPE, compile, signal);
}

/** Waits for the Kubernetes plugin, and shows progress. Compiles it if nobody else is doing so. */
export async function ensureKubernetesPlugin(signal?: AbortSignal): Promise<void> {
  if (hasKubernetesPlugin()) return;
  say("Pulumi's Kubernetes plugin cannot be downloaded here, so it is compiled, once.");
  say("That takes 6 to 16 minutes on two cores. After Ctrl-C, the next run goes on with it.");
  await showingProgress("the Kubernetes plugin", kubernetesPluginFolder(), compileKubernetesPlugin(signal));
}

/** The `bin` folder of today's CLI. Where that cannot be downloaded it is compiled, beside the older language host. */
export async function currentPulumi(signal?: AbortSignal): Promise<string> {
  const usual = join(setting("SHIFTYARD_CACHE"), "pulumi/bin");
  if (!isFromRegistries()) return usual;
  const version = `v${pins.PULUMI_RELEASE}`;
  const link = cachedPath("pulumi-current", version);
  const compile = async (folder: string) => {
    say(`compiling Pulumi ${pins.PULUMI_RELEASE}, once (about 5 CPU-minutes)`);
    await buildGo(folder, {
      module: `github.com/pulumi/pulumi/pkg/v3@${version}`,
      main: "github.com/pulumi/pulumi/pkg/v3/cmd/pulumi",
      output: join(folder, "bin/pulumi"),
      linkFlags: `-X github.com/pulumi/pulumi/sdk/v3/go/common/version.Version=${version}`,
      signal,
      onProgress: (compiled, total) => noteProgress(link, compiled, total),
    });
    for (const helper of ["pulumi-language-nodejs", "pulumi-resource-pulumi-nodejs"]) {
      symlinkSync(join(usual, helper), join(folder, "bin", helper));
    }
  };
  return join(
    await showingProgress("Pulumi", link, cached("pulumi-current", version, compile, signal)),
    "bin",
  );
}
