import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { run } from "./cache.ts";
import { condaTools } from "./conda.ts";

export interface GoBuild {
  /** `path@version`. */
  module: string;
  /** An import path in that module, or "." for a main.go in the folder. */
  main: string;
  output: string;
  /** Build with the upstream modules, where the module replaces some by forks for its own tests. */
  withoutForks?: boolean;
  /** Leave the CPU to whatever else is running. */
  background?: boolean;
  signal?: AbortSignal | undefined;
  /** More flags for the linker, such as `-X` to set a version. */
  linkFlags?: string;
  onProgress?: (compiled: number, total: number) => void;
}

/** Builds a program in `folder`, with the module's own dependency versions. Gives the module's source folder. */
export async function buildGo(folder: string, build: GoBuild): Promise<string> {
  const go = await findGo();
  // A build that is stopped leaves its temporary files, so they go where the folder's removal takes them along.
  const env = { CGO_ENABLED: "0", GOWORK: "off", GOTMPDIR: folder };
  const options = { cwd: folder, env, signal: build.signal };
  const downloaded = await run(go, ["mod", "download", "-json", build.module], options);
  const source = (JSON.parse(downloaded) as { Dir: string }).Dir;
  // A `replace` with a relative path points into the module's repository, which a download lacks.
  const requirements = readFileSync(join(source, "go.mod"), "utf8").replace(/^replace .*=> \.\..*$/gm, "");
  const forks = /^replace \([^]*?^\)/m;
  writeFileSync(join(folder, "go.mod"), build.withoutForks ? requirements.replace(forks, "") : requirements);
  writeFileSync(join(folder, "go.sum"), readFileSync(join(source, "go.sum")));
  await run(
    go,
    ["mod", "edit", "-module=shiftyard/tool", "-toolchain=none", `-require=${build.module}`],
    options,
  );
  // Compiling without optimisation is much quicker, and these programs mostly wait.
  const flags = ["-mod=mod", "-gcflags=all=-N -l -dwarf=false", `-ldflags=-s -w ${build.linkFlags ?? ""}`];
  const niceness = build.background ? "19" : "0";
  const stale = await run(
    go,
    ["list", ...flags, "-deps", "-f", "{{if .Stale}}{{.ImportPath}}{{end}}", build.main],
    options,
  );
  const left = new Set(stale.trim().split("\n"));
  const total = left.size;
  const onErrorLine = (line: string) => left.delete(line) && build.onProgress?.(total - left.size, total);
  const command = [go, "build", "-v", ...flags, "-o", build.output, build.main];
  await run("nice", ["-n", niceness, ...command], { ...options, onErrorLine });
  return source;
}

async function findGo(): Promise<string> {
  const version = await run("go", ["env", "GOVERSION"]).catch(() => "");
  const [, minor = 0, patch = 0] = (/^go1\.(\d+)(?:\.(\d+))?/.exec(version) ?? []).map(Number);
  return minor > 24 || (minor === 24 && patch >= 7) ? "go" : join(await condaTools("go"), "go");
}
