// One pass of KubeVirt's controllers over a VM, as a pure function. The order is that of `sync` in its vm.go.
import { createHash } from "node:crypto";
import { sameJson } from "../../../components/platform/json.ts";
import type { KubeObject } from "../../../components/platform/kube/objects.ts";
import { expand, expandedTemplate } from "./expand.ts";
import {
  addImplicitDevices,
  type Circumstances,
  finishHotplugs,
  GENERATION,
  hasEnded,
  newInstance,
  observe,
  pluggedNetworks,
  setCondition,
} from "./instance.ts";
import {
  differsBeyondLive,
  dropUnpluggedNics,
  updateNics,
  updateResources,
  updateVolumes,
} from "./live-update.ts";
import {
  type Condition,
  conditionOf,
  type Find,
  hasGate,
  type Instance,
  isTrue,
  type Network,
  REVISIONS,
  runStrategyOf,
  type Settings,
  since,
  sincePatch,
  type Vm,
  type VmSpec,
} from "./objects.ts";
import { pinRevisions, ROLES, specFor, startRevisionOf, SyncError } from "./revisions.ts";

const COPIED_AT_ONCE = ["evict", "prefer-no-eviction"].map(
  (name) => `descheduler.alpha.kubernetes.io/${name}`,
);

const HOTPLUGS = ["HotVCPUChange", "HotMemoryChange", "MigrationRequired"];

export interface State {
  vm: Vm;
  instance?: Instance | undefined;
  /** The networks of the instance's pod. Those of its spec, if unset. */
  attached?: Network[] | undefined;
}

export interface SyncContext {
  settings: Settings;
  circumstances: Circumstances;
  find: Find;
}

/** The state to write. Passes are repeated until one changes nothing. */
export interface Outcome extends State {
  /** ControllerRevisions to create first, unless they exist. */
  revisions: KubeObject[];
  /** The instance is to be deleted. */
  stop: boolean;
}

interface Pass extends Outcome {
  restartReason: string | undefined;
  /** The VM's DataVolumes that are still being filled. */
  importing: string[];
}

export function sync(state: State, context: SyncContext): Outcome & Pick<Pass, "importing"> {
  const { circumstances, settings } = context;
  const methods = settings.workloadUpdateMethods ?? [];
  const migrates = methods.includes("LiveMigrate") && !circumstances.unmigratable;
  const restartReason = state.instance && conditionOf(state.vm, "RestartRequired")?.message;
  const pass: Pass = { ...structuredClone(state), revisions: [], stop: false, restartReason, importing: [] };
  if (pass.instance) {
    const attached = pass.attached ?? structuredClone(pluggedNetworks(pass.instance.spec));
    pass.attached = finishHotplugs(pass.instance, attached, { ...circumstances, unmigratable: !migrates });
  }
  let failure: SyncError | undefined;
  try {
    syncVm(pass, context);
  } catch (error) {
    if (!(error instanceof SyncError)) throw error;
    failure = error;
  }
  if (pass.instance) observe(pass.instance, pass.attached ?? [], circumstances);
  if (pass.instance && !since(6, settings)) setCondition(pass.instance, "MigrationRequired");
  // The workload updater evicts a guest whose hotplug it cannot finish by a migration.
  if (methods.includes("Evict") && !migrates)
    pass.stop ||= HOTPLUGS.some((type) => isTrue(pass.instance, type));
  updateStatus(pass, failure);
  return pass;
}

function syncVm(pass: Pass, { settings, circumstances, find }: SyncContext): void {
  const { vm, instance } = pass;
  const name = instance?.status.virtualMachineRevisionName;
  const revision = name ? find(REVISIONS, { namespace: vm.metadata.namespace, name }) : undefined;
  const started = (revision?.data as { spec: VmSpec } | undefined)?.spec;
  if (instance && sameJson(started?.template, vm.spec.template))
    (instance.metadata.annotations ??= {})[GENERATION] = String(vm.metadata.generation);

  const template = expandedTemplate(vm, find);
  if (shouldExpand(vm, settings)) {
    vm.spec.template = template;
    for (const role of ROLES) delete vm.spec[role];
    for (const role of ROLES) delete vm.status?.[`${role}Ref`];
    return;
  }
  const unpinned = structuredClone(vm);
  // Under `expand`, a VM that was pinned before keeps the pins in its status, whatever its spec says.
  if (settings.referencePolicy !== "expand") pass.revisions = pinRevisions(vm, settings, find);
  if (!sameJson(vm, unpinned)) return;

  const dataVolumes = (spec?: VmSpec) =>
    spec?.dataVolumeTemplates?.map(({ metadata }) => metadata.name) ?? [];
  if (circumstances.importing)
    pass.importing = dataVolumes(vm.spec).filter((one) => !dataVolumes(started).includes(one));
  if (pass.importing.length > 0 && runStrategyOf(vm) !== "Halted") return;

  // A UUID that an update drops comes back as another one, made from the name.
  if (!vm.spec.template.spec.domain.firmware?.uuid) {
    const hash = createHash("md5").update(vm.metadata.name).digest("hex");
    (vm.spec.template.spec.domain.firmware ??= {}).uuid = hash.replace(
      /(.{8})(.{4})(.{4})(.{4})/,
      "$1-$2-$3-$4-",
    );
    return;
  }
  if (!instance) {
    if (!shouldStart(vm)) return;
    const start = startRevisionOf(vm);
    pass.revisions.push(start);
    addImplicitDevices(template.spec);
    const preferred = expand(template, undefined, specFor("preference", vm, find));
    pass.instance = newInstance(vm, preferred, start.metadata.name, settings);
    pass.attached = structuredClone(pluggedNetworks(pass.instance.spec));
    delete vm.status?.stateChangeRequests;
    return;
  }
  if (instance.metadata.deletionTimestamp) return;
  pass.stop = shouldStop(vm, instance);
  if (pass.stop) return;

  if (started) {
    const before = expandedTemplate({ metadata: vm.metadata, spec: started }, find).spec;
    if (differsBeyondLive(before, template.spec, vm, instance, settings))
      pass.restartReason ??= "a non-live-updatable field was changed in the template spec";
    else if (sincePatch({ 6: 4, 7: 1 }, settings)) pass.restartReason = undefined;
  }
  // These two work from the VM's own spec, without its preference.
  if (since(4, settings) || hasGate("HotplugNICs", settings))
    updateNics(vm.spec.template.spec, instance, settings);
  dropUnpluggedNics(vm.spec.template.spec, instance.spec.domain.devices.interfaces);
  const plugsVolumes =
    since(9, settings) || (since(6, settings) && hasGate("DeclarativeHotplugVolumes", settings));
  if (plugsVolumes && instance.status.phase === "Running" && vm.spec.updateVolumesStrategy !== "Migration")
    updateVolumes(vm.spec.template.spec, instance);
  for (const key of COPIED_AT_ONCE) {
    const value = vm.spec.template.metadata?.annotations?.[key];
    if (value === undefined) delete instance.metadata.annotations?.[key];
    else (instance.metadata.annotations ??= {})[key] = value;
  }
  if (settings.strategy === "LiveUpdate")
    pass.restartReason ??= updateResources(template.spec, vm, instance, settings);
}

function shouldExpand(vm: Vm, { referencePolicy }: Settings): boolean {
  const isPinned = ROLES.some((role) => vm.status?.[`${role}Ref`]?.controllerRevisionRef);
  const applies = referencePolicy === "expandAll" || (referencePolicy === "expand" && !isPinned);
  return applies && ROLES.some((role) => vm.spec[role]);
}

function shouldStart(vm: Vm): boolean {
  const strategy = runStrategyOf(vm);
  const isAsked = vm.status?.stateChangeRequests?.some(({ action }) => action === "Start") ?? false;
  if (strategy === "Manual") return isAsked;
  if (strategy === "RerunOnFailure") return isAsked || vm.status?.runStrategy !== strategy;
  return strategy !== "Halted";
}

function shouldStop(vm: Vm, instance: Instance): boolean {
  const strategy = runStrategyOf(vm);
  const isAsked = vm.status?.stateChangeRequests?.some(({ uid }) => uid && uid === instance.metadata.uid);
  return isAsked || strategy === "Halted" || (hasEnded(instance) && !["Manual", "Once"].includes(strategy));
}

function updateStatus(pass: Pass, failure: SyncError | undefined): void {
  const { vm, instance, restartReason } = pass;
  const status = (vm.status ??= {});
  const absent = { type: "Ready", status: "False", reason: "VMINotExists", message: "VMI does not exist" };
  const conditions: Condition[] = [...(instance?.status.conditions ?? [absent])];
  if (restartReason) conditions.push({ type: "RestartRequired", status: "True", message: restartReason });
  if (failure)
    conditions.push({ type: "Failure", status: "True", reason: failure.reason, message: failure.message });
  status.conditions = conditions;
  status.printableStatus = printableStatus(pass);
  // Go leaves a false flag out.
  status.created = Boolean(instance) || undefined;
  status.ready = isTrue(instance, "Ready") || undefined;
  if (instance || (status.runStrategy && !shouldStart(vm))) status.runStrategy = runStrategyOf(vm);
  if (runStrategyOf(vm) === "Halted") delete status.stateChangeRequests;
  if (!instance) return;
  status.desiredGeneration = vm.metadata.generation;
  status.observedGeneration = Number(instance.metadata.annotations?.[GENERATION] ?? vm.metadata.generation);
}

function printableStatus({ instance, importing, stop }: Pass): string {
  if (!instance) return importing.length > 0 ? "Provisioning" : "Stopped";
  if (hasEnded(instance)) return "Stopped";
  if (stop || instance.metadata.deletionTimestamp) return "Stopping";
  if (instance.status.phase !== "Running") return "Starting";
  return isTrue(instance, "Paused") ? "Paused" : "Running";
}
