import type * as pulumi from "@pulumi/pulumi";
import { checkDrains } from "../../machine-api/guard/drains.ts";
import { manifestOf } from "../../machine-api/clones/manifest.ts";
import { declareClones } from "../../machine-api/resources/declare-clones.ts";
import type { Scope } from "../../platform/pulumi/scope.ts";
import { privateKeyOf } from "../../platform/ssh/connection.ts";
import { CONFIG_PATH } from "../config/path.ts";
import type { Spec } from "../config/resolve.ts";
import { outdatedHosts } from "../hosts/hosts.ts";
import { unchangedHosts, waitForHosts } from "../hosts/wait.ts";
import type { RhelWorkersOutputs } from "../outputs.ts";
import { cloneSettings } from "../plan/clone-settings.ts";
import type { CurrentState } from "../plan/current-state.ts";
import { describeHosts } from "../plan/plan-text.ts";
import type { Plan } from "../plan/plan.ts";
import { isJoinPending } from "../plan/preflight.ts";
import { chooseImage, keyPairName } from "./aws.ts";
import { handOver } from "./hand-over.ts";
import type { Memory } from "./load-memory.ts";
import { TYPES } from "./types.ts";

export async function declareResources(
  scope: Scope,
  spec: Spec,
  current: CurrentState,
  plan: Plan,
  memory: Memory,
): Promise<pulumi.Output<pulumi.Unwrap<RhelWorkersOutputs>>> {
  const { files } = current;
  const { clones, owner } = plan;
  const image = await chooseImage(scope, spec, clones);
  if ("name" in image) scope.info(`New Machines get ${image.id} (${image.name}).`);
  const settings = cloneSettings(
    spec,
    owner,
    image,
    await keyPairName(scope, spec, memory.kept.publicKey, clones),
  );
  const unchanged = unchangedHosts(current, clones);
  // The outputs hold the hosts beside the private keys.
  scope.planDependsOn(image, unchanged, privateKeyOf(spec), privateKeyOf(spec.bastion), spec.joinCommand);
  const { guard, applied, declareRemoval } = await declareClones(scope, plan, {
    spec,
    current,
    types: TYPES,
    memory,
    replicasPathOf: () => `${CONFIG_PATH}.replicas`,
    manifestOf: (clone) => manifestOf(clone, settings),
  });

  const wait = async () => (applied ? waitForHosts(spec, current, clones, scope.status) : undefined);
  const handed = await handOver(scope, spec, {
    files,
    found: (await wait()) ?? unchanged,
    joinPending: isJoinPending(current, plan),
    after: guard,
    readAgain: wait,
  });
  if (handed.hosts) scope.info(describeHosts(handed.hosts, image, files.inventoryFile));
  if (applied) scope.report(await checkDrains(current.api, plan, CONFIG_PATH));
  declareRemoval();

  return handed.ready.apply(({ hosts, connections }) => ({
    ami: image.id,
    machineSets: clones.map(({ name }) => name),
    hosts,
    outdatedHosts: outdatedHosts(hosts, image.id),
    connections,
    inventoryFile: files.inventoryFile,
    sshConfigFile: files.sshConfigFile,
  }));
}
