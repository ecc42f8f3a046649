import * as pulumi from "@pulumi/pulumi";
import { beforeAll, beforeEach, expect, it } from "vitest";
import { Scope } from "../../../components/platform/pulumi/scope.ts";
import { chooseImage, keyPairName } from "../../../components/rhel-workers/resources/aws.ts";
import { AMI, clonesOf, planOf, specOf, worker } from "../../support/machine-api/rhel-objects.ts";

// EC2's catalogue, oldest first.
const NAMES = [
  "RHEL-8.1.0_HVM-20191029-x86_64-0-Hourly2-GP2",
  "RHEL-8.10.0_HVM-20240514-x86_64-76-Hourly2-GP3",
  "RHEL-8.10_HVM-20250116-x86_64-1-Hourly2-GP2",
  "RHEL-8.10.0_HVM-20250201-x86_64-2-Access2-GP3",
  "RHEL-8.10.0_HVM-20250202-arm64-2-Hourly2-GP3",
  "RHEL-8.10.0_HVM_BETA-20250301-x86_64-55-Hourly2-GP3",
  "RHEL-8.10.0_HVM_Beta-20250302-x86_64-55-Hourly2-GP3",
  "RHEL-8.8.0_HVM-20250401-x86_64-9-Hourly2-GP3",
];
let catalogue, calls, created, scope;

beforeAll(async () => {
  await pulumi.runtime.setMocks({
    newResource({ type, name, inputs }) {
      created?.push({ type, name, inputs });
      return { id: name, state: { ...inputs, keyName: `${name}-1a2b3c` } };
    },
    call({ inputs }) {
      calls.push(inputs);
      const prefix = inputs.filters.find(({ name }) => name === "name").values[0].replace(/\*$/, "");
      const found = catalogue.filter(
        (name) => name.startsWith(prefix) && new RegExp(inputs.nameRegex).test(name),
      );
      if (found.length === 0 || (found.length > 1 && !inputs.mostRecent))
        throw new Error("Your query returned no results.");
      return { id: `ami-${catalogue.indexOf(found.at(-1))}`, name: found.at(-1) };
    },
  });
  scope = new Scope(
    new pulumi.ComponentResource("test:index:Parent", "rhel"),
    "rhel",
    false,
    pulumi.output([]),
  );
});

beforeEach(() => {
  [catalogue, calls, created] = [[...NAMES], [], []];
});

const choose = (ami, sets = [worker("a")]) => chooseImage(scope, specOf({ ami }), planOf(sets).clones);
const inRegion = (region) => [worker("a", 1, (_set, aws) => (aws.placement.region = region))];

it.each([
  [{ rhel: "8.10" }, NAMES[2]],
  [{ rhel: "8.1.0" }, NAMES[0]],
  [{ rhel: "8.10", billing: "byos" }, NAMES[3]],
  [{ rhel: "8.10", architecture: "arm64" }, NAMES[4]],
])("picks for %j no beta and no other minor, but %s", async (ami, name) => {
  expect(await choose(ami)).toMatchObject({ name });
});

it.each([
  ["eu-west-1", "309956199498"],
  ["us-gov-west-1", "219670896067"],
  ["cn-north-1", "841258680906"],
])("asks in the source's region %s for images of the account %s", async (region, owner) => {
  await choose({ rhel: "8.10" }, inRegion(region));
  expect(calls).toMatchObject([{ region, owners: [owner] }]);
});

it("stays on its image without asking AWS, until the generation is raised", async () => {
  const image = await choose({ rhel: "8.10" });
  const sets = [worker("b"), ...clonesOf([worker("a")], {}, { image })];
  catalogue.push("RHEL-8.10.0_HVM-20260101-x86_64-3-Hourly2-GP3");
  expect(await choose({ rhel: "8.10" }, sets)).toEqual(image);
  expect(calls).toHaveLength(1);
  expect(await choose({ rhel: "8.10", generation: 1 }, sets)).toMatchObject({ name: catalogue.at(-1) });
});

it("says what to check when there is no image", async () => {
  await expect(choose({ rhel: "8.7", billing: "byos" })).rejects.toThrow(
    /RHEL 8\.7 was found in us-east-1.*\n.*Cloud Access/,
  );
});

it("leaves AWS alone for an AMI id and a key name", async () => {
  expect(await choose({ id: AMI })).toEqual({ id: AMI });
  expect(await keyPairName(scope, specOf(), undefined, [])).toBe("ops");
  expect([calls, created.filter(({ type }) => type.startsWith("aws:"))]).toEqual([[], []]);
});

it("creates the key pair in the source's region, and passes on the name that it gets", async () => {
  const name = await keyPairName(scope, specOf(), "ssh-ed25519 AAAA", planOf(inRegion("eu-west-1")).clones);
  expect(await name.promise()).toBe("rhel-key-pair-1a2b3c");
  expect(created).toContainEqual({
    type: "aws:ec2/keyPair:KeyPair",
    name: "rhel-key-pair",
    inputs: { publicKey: "ssh-ed25519 AAAA", region: "eu-west-1" },
  });
});
