// One run of the component: read the Templates, plan every VM, and hand the work to the engine.
import type * as pulumi from "@pulumi/pulumi";
import { type ClusterIdentity, identify } from "../platform/kube/cluster-identity.ts";
import { clusterSchema } from "../platform/config/cluster-schema.ts";
import { remember } from "../platform/pulumi/dynamic-resource.ts";
import { failOn } from "../platform/errors.ts";
import { KubeApi } from "../platform/kube/api.ts";
import type { ClusterRef } from "../platform/kube/kubeconfig.ts";
import { publishReport } from "../platform/run-report.ts";
import { parseConfig } from "../platform/config/parse-config.ts";
import type { Scope } from "../platform/pulumi/scope.ts";
import { count } from "../platform/text.ts";
import { applyTemplates, checkOwnership } from "./resources/applied-templates.ts";
import { type Catalog, readCatalog, readFiles, readHistory, versionsOf } from "./sources/catalog.ts";
import { dryRun } from "./plan/dry-run.ts";
import { conflictsIn, leftAloneOf, templatePlan } from "./plan/fleet-plan.ts";
import { Linker, type LinkRules, nameOf, namespaceOf } from "./sources/links.ts";
import { vmScope, watchedNamespaces } from "./config/scope.ts";
import { listVms } from "./plan/listing.ts";
import { leftAloneText } from "./plan/plan-text.ts";
import type { PlanSettings, TemplateSource } from "./plan/planner.ts";
import { Survey } from "./plan/scan.ts";
import { readLimits, unreviewed, withinLimit } from "./plan/limits.ts";
import type { Offered, Remembered, Versions } from "./resources/memory.ts";
import { pack, unpack } from "./resources/packing.ts";
import type { PropagationReport, TemplatePlan, TemplateStatus } from "./report.ts";
import { rollOutAll } from "./resources/rollouts.ts";
import { type Spec, templatePropagationSchema } from "./config/schema.ts";

const MEMORY = { name: "TemplateMemory", module: "template-propagation/memory" };
const argsSchema = templatePropagationSchema.extend({ cluster: clusterSchema.prefault({}) });

export interface PropagationResult {
  templates: Record<string, pulumi.Input<TemplateStatus>>;
  leftAlone: number;
}

export class Propagation {
  readonly #scope: Scope;
  readonly #spec: Spec;
  readonly #cluster: ClusterRef;
  readonly #settings: PlanSettings;
  readonly #rules: LinkRules;
  readonly #limits = readLimits();

  constructor(args: unknown, scope: Scope) {
    const { cluster, ...spec } = parseConfig(argsSchema, args, "templatePropagation");
    const { onConflict, allow, adoptUnknown, vms, rollout, links } = spec;
    this.#scope = scope;
    this.#spec = spec;
    this.#cluster = cluster;
    this.#settings = {
      onConflict,
      allow,
      adoptUnknown,
      includeManaged: vms.includeManaged,
      restart: rollout.restart,
    };
    this.#rules = { links, vmNamespaces: vms.namespaces };
  }

  async run(): Promise<PropagationResult> {
    const [scope, spec] = [this.#scope, this.#spec];
    const [files, history] = [readFiles(spec), readHistory(spec)];
    const api = new KubeApi(this.#cluster);
    const found = await identify(api);
    scope.info(`Cluster: ${api.server}`);
    const catalog = await readCatalog(api, spec, files, this.#limits.skipAppliedTemplates ?? false);
    const vms = vmScope(spec.vms, [...watchedNamespaces(spec), ...[...files.keys()].map(namespaceOf)]);
    const remembering = this.#remember(found, catalog);
    const survey = new Survey(api, {
      catalog,
      history,
      linker: new Linker(catalog.existing, this.#rules),
      settings: this.#settings,
      concurrency: spec.rollout.concurrency,
      versions: async () => unpack<Versions>((await remembering).kept.templates),
    });
    const [memory] = await Promise.all([remembering, survey.read(listVms(api, vms, { cached: true }))]);
    checkOwnership(scope, catalog, spec.adopt);
    failOn(survey.templates.flatMap(({ entry }) => entry.faults));
    const tried = await dryRun(api, survey.templates, spec.rollout.concurrency);
    const planned = this.#plans(survey);
    const leftAlone = this.#report(
      api,
      planned.map(({ plan }) => plan),
      survey,
      [...this.#selectionNotes(catalog, survey), ...tried.notes],
    );

    const shared = { cluster: this.#cluster, identity: memory.kept.cluster, rules: this.#rules };
    const applied = await applyTemplates(scope, catalog, { ...shared, after: memory.resource });
    const assignments = planned.map(({ plan, source }) => ({
      plan,
      after: applied.get(source.key) ?? memory.resource,
      order: {
        ...shared,
        component: scope.name,
        scope: vms,
        namesakes: catalog.existing.filter((key) => nameOf(key) === nameOf(source.key)),
        source,
        settings: this.#settings,
        rollout: spec.rollout,
        changeIds: plan.changeIds,
        doubtful: [...(tried.doubtful.get(source.key) ?? [])].sort(),
        events: this.#limits.events ?? false,
      },
    }));
    return { templates: await rollOutAll(scope, assignments), leftAlone };
  }

  #remember(cluster: ClusterIdentity, catalog: Catalog) {
    const offered = { cluster, moveTo: this.#cluster.moveTo, templates: pack(versionsOf(catalog)) };
    // Templates often hold passwords in their cloud-init text.
    return remember<Offered, Remembered>(this.#scope, MEMORY, offered, { secret: true });
  }

  #plans(survey: Survey): { plan: TemplatePlan; source: TemplateSource }[] {
    const settings = [this.#settings, this.#spec.rollout, this.#spec.vms, this.#rules];
    return survey.templates
      .map((each) => ({
        plan: withinLimit(templatePlan(each, settings), this.#limits.maxRunningVms),
        source: each.source,
      }))
      .filter(({ plan }) => plan.counts.vms > 0);
  }

  /** Publishes the plan, and refuses one that is not allowed. Gives the number of VMs that are left alone. */
  #report({ server }: KubeApi, templates: TemplatePlan[], survey: Survey, notes: string[]): number {
    const { name } = this.#scope;
    const { reviewed } = this.#limits;
    const leftAlone = leftAloneOf(survey);
    const report: PropagationReport = {
      format: 1,
      component: "TemplatePropagation",
      name,
      server,
      templates,
      leftAlone,
      notes,
    };
    publishReport(name, report);
    for (const note of [...(leftAlone.length > 0 ? [leftAloneText(leftAlone)] : []), ...notes])
      this.#scope.info(note);
    failOn([
      ...(this.#spec.onConflict === "fail" ? templates.flatMap(conflictsIn) : []),
      ...(reviewed ? unreviewed(templates, reviewed[name] ?? []) : []),
    ]);
    return leftAlone.reduce((sum, { vms }) => sum + vms.length, 0);
  }

  // A misspelt name or namespace would otherwise look like a fleet with nothing to do.
  #selectionNotes({ entries, existing }: Catalog, survey: Survey): string[] {
    const { names, links } = this.#spec;
    const found = new Set([...entries.keys()].map(nameOf));
    const where = watchedNamespaces(this.#spec).join(", ") || "its files";
    return [
      ...names
        .filter((name) => !found.has(name))
        .map((name) => `templatePropagation.names: no VM Template named ${name} is selected in ${where}.`),
      ...links
        .filter(({ template }) => !existing.includes(template))
        .map(({ template }) => `templatePropagation.links: there is no Template ${template}.`),
      ...(survey.templates.length === 0
        ? [`Found ${count(entries.size, "VM Template")} in ${where}, and no VM that comes from one.`]
        : []),
    ];
  }
}
