import { copyFileSync, existsSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { pathToFileURL } from "node:url";
import { execa, type Options } from "execa";
import { parseDocument } from "yaml";
import { CHECKOUT, pointLink } from "../toolchain/cache.ts";
import { isFromRegistries, pluginFolder } from "../toolchain/pulumi.ts";
import type { Site } from "./site.ts";

export interface Outcome {
  code: number;
  stdout: string;
  /** Standard output and error together. */
  output: string;
}

// Nothing of the user's own logins, clusters, agents or proxies reaches a sandbox.
const PRIVATE =
  /^(PULUMI_(?!DISABLE_AUTOMATIC)|KUBE|AWS_|SSH_|LIBVIRT_|VIRSH_|ANSIBLE_|XDG_|VITEST|NODE_(ENV|OPTIONS)$)/;

/** A Pulumi project that runs this checkout's program, with a state backend and a home folder of its own. */
export class Project {
  readonly dir: string;
  /** The whole environment of what `run` starts. Tests may add to it. */
  readonly env: Record<string, string | undefined>;
  readonly #site: Site;
  readonly #plugins: string;

  constructor(site: Site, env: Record<string, string> = {}) {
    this.#site = site;
    this.dir = site.folder("project");
    const home = site.folder("home");
    mkdirSync(join(home, ".pulumi"));
    this.#plugins = join(home, ".pulumi/plugins");
    this.env = {
      ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !PRIVATE.test(name))),
      HOME: home,
      PULUMI_HOME: join(home, ".pulumi"),
      PULUMI_BACKEND_URL: pathToFileURL(site.folder("state")).href,
      PULUMI_CONFIG_PASSPHRASE: "sandbox",
      PULUMI_SKIP_UPDATE_CHECK: "true",
      NODE_OPTIONS: process.env.SANDBOX_NODE_OPTIONS,
      ...env,
    };
    this.linkPlugins();
    copyFileSync(join(CHECKOUT, "Pulumi.yaml"), join(this.dir, "Pulumi.yaml"));
    this.write("package.json", JSON.stringify({ name: "sandbox", type: "module" }));
    this.write("index.ts", 'export { default } from "./node_modules/shiftyard/index.ts";\n');
    mkdirSync(join(this.dir, "node_modules"));
    symlinkSync(CHECKOUT, join(this.dir, "node_modules/shiftyard"));
    symlinkSync(join(CHECKOUT, "node_modules/@pulumi"), join(this.dir, "node_modules/@pulumi"));
  }

  /** Gives the project the toolchain's plugins. Call it again if Pulumi was installed after the project was made. */
  linkPlugins(): void {
    pointLink(this.#plugins, pluginFolder());
    if (isFromRegistries()) this.env.PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION = "true";
  }

  /** Writes a file in the project, and gives its absolute path. */
  write(path: string, content: string | Uint8Array, mode = 0o644): string {
    const file = join(this.dir, path);
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, content, { mode });
    return file;
  }

  read(path: string): string {
    return readFileSync(join(this.dir, path), "utf8");
  }

  /** Sets a stack's whole config, as `{ bootstrapVm: {...} }`. A new stack is created, and selected. */
  async configure(config: Record<string, unknown>, stack = "test"): Promise<void> {
    const path = `stacks/Pulumi.${stack}.yaml`;
    if (!existsSync(join(this.dir, path))) {
      mkdirSync(join(this.dir, "stacks"), { recursive: true });
      await this.must("pulumi", "stack", "init", stack);
    }
    const file = parseDocument(this.read(path));
    const entries = Object.entries(config).map(([key, value]) => [
      key.includes(":") ? key : `shiftyard:${key}`,
      value,
    ]);
    file.set("config", file.createNode(Object.fromEntries(entries), { aliasDuplicateObjects: false }));
    this.write(path, file.toString({ defaultStringType: "QUOTE_DOUBLE", defaultKeyType: "PLAIN" }));
  }

  /** Starts a program in the project. The result is execa's, so a test can signal or kill it. */
  start(command: string, args: readonly string[], options: Options = {}): ReturnType<typeof execa> {
    const defaults = { stdin: "ignore", all: true, reject: false, cancelSignal: this.#site.signal } as const;
    return execa(command, args, { cwd: this.dir, env: this.env, extendEnv: false, ...defaults, ...options });
  }

  async run(command: string, ...args: string[]): Promise<Outcome> {
    const result = await this.start(command, args);
    const output = String(result.all ?? "") || (result.shortMessage ?? "");
    return { code: result.exitCode ?? -1, stdout: String(result.stdout), output };
  }

  /** Like `run`, but a failure throws with all that was printed. */
  async must(command: string, ...args: string[]): Promise<Outcome> {
    const outcome = await this.run(command, ...args);
    if (outcome.code !== 0) throw new Error(`${command} ${args.join(" ")} failed:\n${outcome.output}`);
    return outcome;
  }

  preview(...flags: string[]): Promise<Outcome> {
    return this.must("pulumi", "preview", ...flags);
  }

  up(...flags: string[]): Promise<Outcome> {
    return this.must("pulumi", "up", "--yes", "--skip-preview", ...flags);
  }

  destroy(...flags: string[]): Promise<Outcome> {
    return this.must("pulumi", "destroy", "--yes", "--skip-preview", ...flags);
  }

  /** Runs `pulumi`, which must fail, and gives what it printed. */
  async refused(...args: string[]): Promise<string> {
    const outcome = await this.run("pulumi", ...args);
    if (outcome.code === 0)
      throw new Error(`pulumi ${args.join(" ")} should have failed:\n${outcome.output}`);
    return outcome.output;
  }

  async outputs(): Promise<Record<string, unknown>> {
    const { stdout } = await this.must("pulumi", "stack", "output", "--json", "--show-secrets");
    return JSON.parse(stdout) as Record<string, unknown>;
  }

  /** The stack's state as it is stored, with secrets encrypted. */
  async state(): Promise<string> {
    return (await this.must("pulumi", "stack", "export")).stdout;
  }
}
