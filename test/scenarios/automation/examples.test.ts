import { join } from "node:path";
import { execa } from "execa";
import { describe, expect, it } from "vitest";
import { readDocuments } from "../../../components/platform/yaml.ts";
import { kindOf } from "../../../sandbox/cluster.ts";
import { CHECKOUT } from "../../../toolchain/cache.ts";
import { condaTools } from "../../../toolchain/conda.ts";
import { borrowCluster } from "../../support/cluster.ts";
import { hasShared, sharedDocuments } from "../../support/shared.ts";
import { useSite } from "../../support/site.ts";

const site = useSite();

describe("examples/", () => {
  it("has a workflow that actionlint passes", async () => {
    const bin = await condaTools("linters");
    const flags = ["-shellcheck", join(bin, "shellcheck"), join(CHECKOUT, "examples/github-workflow.yml")];
    const { stdout, exitCode } = await execa(join(bin, "actionlint"), flags, { reject: false });
    expect({ stdout, exitCode }).toEqual({ stdout: "", exitCode: 0 });
  });

  it.skipIf(!hasShared)(
    "has a Stack that the operator's real CRD accepts, with no unknown field",
    async () => {
      const cluster = await borrowCluster(site);
      await cluster.apply(...sharedDocuments("pulumi-operator/pulumi.com_stacks.yaml"));
      await cluster.namespace("shiftyard");
      const objects = readDocuments(join(CHECKOUT, "examples/operator-stack.yaml"), "example");
      const create = (object) => cluster.api.create(kindOf(object), object, { strict: true, dryRun: true });
      const stack = objects.at(-1);
      await Promise.all(objects.map(create));
      await expect(create({ ...stack, spec: { ...stack.spec, resync: 1 } })).rejects.toThrow("unknown field");
    },
  );
});
