// The two things that need AWS itself. Its SDK is an optional peer of the package, and is loaded only for them.
import type * as pulumi from "@pulumi/pulumi";
import { type Clone, regionOf } from "../../machine-api/clones/clone.ts";
import { messageOf, ShiftyardError } from "../../platform/errors.ts";
import { orUnknown } from "../../platform/pulumi/component.ts";
import type { Scope } from "../../platform/pulumi/scope.ts";
import { oneLine } from "../../platform/text.ts";
import type { Spec } from "../config/resolve.ts";
import { type Image, imageRequest, knownImage } from "../plan/image.ts";
import { loadAwsSdk } from "./aws-sdk.ts";

/** Red Hat's account in each partition, by the prefix of its regions. */
const RED_HAT_ACCOUNTS = [
  ["us-gov-", "219670896067"],
  ["cn-", "841258680906"],
] as const;
const COMMERCIAL_ACCOUNT = "309956199498";

/** The configured AMI, or the one that a clone says was found for the same request, or a new look-up. */
export async function chooseImage(scope: Scope, spec: Spec, clones: readonly Clone[]): Promise<Image> {
  const known = knownImage(spec, clones);
  if (known) return known;

  const { ami } = spec;
  const { release, request } = imageRequest(spec);
  const region = soleRegion(clones);
  const billing = ami.billing === "hourly" ? "Hourly2" : "Access2";
  const { ec2 } = await loadAwsSdk("rhelWorkers.ami", "ami.id");
  try {
    const { id, name } = await ec2.getAmi(
      {
        region,
        owners: [RED_HAT_ACCOUNTS.find(([prefix]) => region.startsWith(prefix))?.[1] ?? COMMERCIAL_ACCOUNT],
        filters: [
          { name: "name", values: [`RHEL-${release}*`] },
          { name: "state", values: ["available"] },
        ],
        // The glob alone would take betas, and 8.10 for 8.1.
        nameRegex: `^RHEL-${release.replace(".", "\\.")}(\\.0)?_HVM(_GA)?-\\d{8}-${ami.architecture}-\\d+-${billing}-GP[23]$`,
        includeDeprecated: true,
        mostRecent: true,
      },
      { parent: scope.parent },
    );
    return { request, id, name };
  } catch (error) {
    const cloudAccess = ami.billing === "byos" ? ", that the account has Red Hat Cloud Access" : "";
    throw new ShiftyardError(
      `rhelWorkers.ami: no ${ami.billing} ${ami.architecture} image of RHEL ${release} was found in ${region}: ${oneLine(messageOf(error))}\nCheck the release${cloudAccess} and the AWS login (it needs ec2:DescribeImages), or give ami.id.`,
    );
  }
}

/** The name of the key pair, which is created if there is a public key. */
export async function keyPairName(
  scope: Scope,
  { keyName }: Spec,
  publicKey: string | undefined,
  clones: readonly Clone[],
): Promise<pulumi.Input<string | undefined>> {
  if (!publicKey) return keyName;
  const { ec2 } = await loadAwsSdk("rhelWorkers.publicKeyFile", "keyName");
  const args = { publicKey: scope.markSecret(publicKey), region: soleRegion(clones) };
  return new ec2.KeyPair(scope.childName("key-pair"), args, scope.options()).keyName;
}

/** For a preview that cannot plan: the key pair as the state has it. */
export async function redeclareKeyPair(scope: Scope): Promise<void> {
  const { ec2 } = await loadAwsSdk("rhelWorkers.publicKeyFile", "keyName");
  const options = scope.options({ ignoreChanges: ["publicKey", "region"] });
  new ec2.KeyPair(scope.childName("key-pair"), { publicKey: orUnknown<string>(undefined) }, options);
}

function soleRegion(clones: readonly Clone[]): string {
  const region = clones.map(regionOf).find(Boolean);
  if (region) return region;
  throw new ShiftyardError(
    "rhelWorkers.sources: no source has a placement.region to ask AWS in. Give ami.id and keyName.",
  );
}
