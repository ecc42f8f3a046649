import { parseTemplate } from "../../../components/template-propagation/config/template-documents.ts";
import { applyMergePatch } from "../../../components/platform/json.ts";
import { otherObjectsOf } from "../../../components/template-propagation/sources/templates/other-objects.ts";
import { Planner } from "../../../components/template-propagation/plan/one-vm/planner.ts";
import { rulesSchema } from "../../../components/template-propagation/config/rules.ts";
import { RuleSource } from "../../../components/template-propagation/sources/rules/source.ts";
import { TemplateSource } from "../../../components/template-propagation/sources/templates/source.ts";
import { templateVmsOf } from "../../../components/template-propagation/sources/templates/template-vm.ts";
import { templatePropagationSchema } from "../../../components/template-propagation/config/schema.ts";
import { NO_FACTS } from "../../../components/template-propagation/kubevirt/reader.ts";
import { settingsOf } from "../../../components/template-propagation/kubevirt/settings.ts";
import { kubeVirtObject, USUAL_CONFIGURATION } from "../../../sandbox/kubevirt/crds.ts";

/** The facts of a cluster whose KubeVirt is configured as usual but for `changes`, and where nothing else is read. */
export function factsOn(changes = {}) {
  const settings = settingsOf(kubeVirtObject({ ...USUAL_CONFIGURATION, ...changes }));
  return { ...NO_FACTS, settings: () => settings };
}

export const ALL_HOLDS = templatePropagationSchema.shape.allow.unwrap().element.options;

export const specOf = (vm) => vm.spec.template.spec;
export const domainOf = (vm) => specOf(vm).domain;
export const vmIn = (template) => template.objects.find(({ kind }) => kind === "VirtualMachine");

/** A changed copy of a VM, or of a Template. `change` gets the parts of the VM, and may mutate them. */
export function edit(original, change) {
  const copy = structuredClone(original);
  const vm = copy.kind === "Template" ? vmIn(copy) : copy;
  change({ vm, spec: specOf(vm), domain: domainOf(vm), devices: domainOf(vm).devices, template: copy });
  return copy;
}

/** One run of a Template over one VM, without a cluster. `history` holds the other candidates for its base. */
export function propagate(
  vm,
  template,
  {
    history = [],
    lastWrite = undefined,
    context = {},
    linkRules = {},
    facts = factsOn(),
    rules = [],
    ...settings
  } = {},
) {
  const templateVms = (each) => templateVmsOf(parseTemplate(each, "test"));
  const current = templateVms(template);
  const candidates = [
    ...current.map((templateVm) => ({ templateVm, served: true })),
    ...history.flatMap(templateVms).map((templateVm) => ({ templateVm, served: false })),
  ];
  const key = `openshift/${template.metadata.name}`;
  const known = {
    key,
    templateVms: current,
    candidates,
    otherObjects: otherObjectsOf(template, current),
    lastWrite,
    validations: template.metadata.annotations?.validations,
  };
  const links = { links: [], vmNamespaces: [], ...linkRules };
  const source = new TemplateSource({
    known,
    adoptUnknown: settings.adoptUnknown,
    rules: links,
    sameName: [key],
  });
  const sources = rules.length > 0 ? [source, ruleSource(key, rules)] : [source];
  return run(sources, vm, { key, settings, ...context }, facts);
}

/** One run of `rules`, as the config has them, over a VM that follows no Template. VMs may share a `source`. */
export function applyRules(
  vm,
  rules,
  { context = {}, facts = factsOn(), source = undefined, ...settings } = {},
) {
  return run([source ?? ruleSource("rules", rules)], vm, { key: "rules", settings, ...context }, facts);
}

export const ruleSource = (key, rules) => new RuleSource({ key, rules: rulesSchema.parse(rules) });

function run(sources, vm, context, facts) {
  const settings = {
    onConflict: "keepVm",
    allow: [],
    includeManaged: [],
    restart: "never",
    ...context.settings,
  };
  const plan = new Planner(sources, { ...context, settings }).plan(vm, facts);
  if (plan.leftAlone?.kind === "internalError") throw new Error(plan.leftAlone.trace);
  const kinds = Object.fromEntries((plan.changes ?? []).map((change) => [change.path, change.kind]));
  const outcomes = Object.fromEntries((plan.changes ?? []).map((change) => [change.path, change.outcome]));
  return { ...plan, outcomes, kinds, vm: plan.patch ? applyMergePatch(vm, plan.patch) : vm };
}

/** A VM as KubeVirt's webhook writes it back, for the fields that the tests use. Pointers keep their zero. */
export function stored(vm) {
  const omitEmpty =
    /^(dedicatedCpuPlacement|readonly|hidden|networkData|hostname|subdomain|value|tolerations|initialDelaySeconds)$/;
  const isZero = (value) => !value || value.length === 0;
  return JSON.parse(
    JSON.stringify(vm, (key, value) => (omitEmpty.test(key) && isZero(value) ? undefined : value)),
  );
}

export const adopted = (vm, template) => propagate(vm, template).vm;

/** A VM without what Shiftyard adds, and with its named lists sorted, for comparing with a fresh one. */
export function comparable(vm) {
  const copy = structuredClone(vm);
  delete copy.metadata.annotations?.["shiftyard/base"];
  const tidy = (value, key = "") => {
    if (Array.isArray(value)) {
      const name = (item) => String(item.name ?? item.metadata?.name);
      return value.length > 0
        ? value.map((item) => tidy(item)).sort((a, b) => name(a).localeCompare(name(b)))
        : undefined;
    }
    if (typeof value !== "object" || value === null) return value ?? undefined;
    const entries = Object.entries(value)
      .map(([field, item]) => [field, tidy(item, field)])
      .filter(([, item]) => item !== undefined);
    const holdsOnly =
      /^(annotations|labels|metadata|resources|requests|limits|firmware|features|nodeSelector|memory|machine|status)$/;
    return entries.length === 0 && holdsOnly.test(key) ? undefined : Object.fromEntries(entries);
  };
  return tidy(copy);
}
