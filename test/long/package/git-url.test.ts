import { rmSync } from "node:fs";
import { pathToFileURL } from "node:url";
import { beforeAll, expect, test } from "vitest";
import { VMS } from "../../../components/template-propagation/vm/kinds.ts";
import { sampleTemplate } from "../../../sandbox/kubevirt/samples.ts";
import { Project } from "../../../sandbox/project.ts";
import { PARTS, Sandbox } from "../../../sandbox/sandbox.ts";
import { Unavailable } from "../../../sandbox/site.ts";
import { ensureKubernetesPlugin } from "../../../toolchain/pulumi.ts";
import { blocks, pages } from "../../support/docs.ts";
import { moreMemory } from "../../support/template-propagation/fleet.ts";
import { domainOf, edit } from "../../support/template-propagation/merging.ts";
import { COMMONJS, IMPORTS, install, locked, pack } from "../../support/package.ts";
import { useSite } from "../../support/site.ts";

const site = useSite();
beforeAll(() => ensureKubernetesPlugin());

test(
  "a git URL works from ESM with the manual's examples, and takes over the state of a CommonJS project",
  async () => {
    const { source, tarball } = await pack(site);
    const sandbox = await Sandbox.start(site);
    const [, ...others] = await Promise.all(PARTS.map((part) => sandbox.add(part)));
    const { cluster, project: esm } = sandbox;
    const commonjs = new Project(site, { ...cluster.env, PULUMI_BACKEND_URL: esm.env.PULUMI_BACKEND_URL });
    await install(commonjs, tarball, COMMONJS);
    commonjs.write("index.ts", IMPORTS);
    await commonjs.configure({});
    await commonjs.up();
    await cluster.apply(edit(sampleTemplate(), moreMemory));
    await commonjs.up();
    expect(domainOf(await cluster.api.get(VMS, { namespace: "team-a", name: "web-1" })).memory.guest).toBe(
      "4Gi",
    );

    await install(esm, `git+${pathToFileURL(source)}`, {
      manifest: { type: "module" },
      runtime: { name: "nodejs", options: { typescript: false } },
      compilerOptions: { target: "es2022", module: "nodenext", types: ["node"] },
      typescript: locked("typescript"),
    });
    esm.write("index.ts", IMPORTS);
    esm.write("stacks/Pulumi.test.yaml", commonjs.read("stacks/Pulumi.test.yaml"));
    rmSync(commonjs.dir, { recursive: true });
    await esm.must("pulumi", "stack", "select", "test");
    await esm.preview("--refresh", "--expect-no-changes");

    const { bootstrapVm, rhelWorkers } = Object.assign(
      {},
      ...others.filter((part) => !(part instanceof Unavailable)),
    );
    const more = [
      bootstrapVm && `export const { ready } = new BootstrapVm("boot", ${JSON.stringify(bootstrapVm)});`,
      rhelWorkers && `export const { hosts } = new RhelWorkers("workers", ${JSON.stringify(rhelWorkers)});`,
    ];
    esm.write("index.ts", [IMPORTS, ...more].join("\n"));
    // The manual's TypeScript must compile against the package too.
    const examples = pages.flatMap((page) => blocks(page, "ts"));
    expect(examples).not.toEqual([]);
    examples.forEach((text, index) => esm.write(`example-${index}.ts`, text));
    await esm.must("tsc", "--noEmit");
    await esm.up();
    expect(Object.keys(await esm.outputs())).toEqual(
      expect.arrayContaining([bootstrapVm && "ready", rhelWorkers && "hosts"].filter(Boolean)),
    );
    await esm.destroy();
  },
  30 * 60_000,
);
