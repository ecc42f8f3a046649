import * as pulumi from "@pulumi/pulumi";
import { failOnErrors, type Finding, messagesAt } from "../findings.ts";
import { digest } from "../json.ts";
import { mockedRun } from "../mocked.ts";
import type { Owner } from "../owner.ts";
import { type Deletion, publishDeletions, refuseIfUnseen } from "../run-report.ts";
import { failStalePlan, urnOf } from "./sdk-internals.ts";
import { type ClusterRef, isKubeconfigContent } from "../kube/kubeconfig.ts";

/** A component's means of making children: their names, options and secrecy. */
export class Scope {
  readonly parent: pulumi.ComponentResource;
  readonly name: string;
  /** True if any arg is a secret. Which part cannot be told, so all that the component stores is encrypted. */
  readonly secret: boolean;
  /** A fingerprint of the secrets in the args, if there are any. */
  readonly secretsFingerprint: string | undefined;
  /** True in a preview that plans without some args, because it does not know them yet. */
  readonly isPartial: boolean;
  private readonly argSources: pulumi.Output<pulumi.Resource[]>;
  private planFingerprint: string | undefined;

  constructor(
    parent: pulumi.ComponentResource,
    name: string,
    secret: boolean,
    argSources: pulumi.Output<pulumi.Resource[]>,
    secretsFingerprint?: string,
    isPartial = false,
  ) {
    this.secretsFingerprint = this.planFingerprint = secretsFingerprint;
    this.parent = parent;
    this.name = name;
    this.secret = secret;
    this.isPartial = isPartial;
    this.argSources = argSources;
  }

  get owner(): Owner {
    return {
      // Asked for only where it is used, because a program under Pulumi's mocks may have none.
      get organization() {
        return pulumi.getOrganization();
      },
      project: pulumi.getProject(),
      stack: pulumi.getStack(),
      component: this.name,
    };
  }

  /** Whether nothing is really made, so that there is nothing to wait for: in a preview, and under mocks. */
  get isPreview(): boolean {
    return pulumi.runtime.isDryRun() || mockedRun() !== undefined;
  }

  /** `<component>-<role>`. Child names are public API. */
  childName(role: string): string {
    return `${this.name}-${role}`;
  }

  /** Options for a child: under the component, and after whatever its args came from. */
  options(extra: pulumi.CustomResourceOptions = {}): pulumi.CustomResourceOptions {
    return pulumi.mergeOptions({ parent: this.parent, dependsOn: this.argSources }, extra);
  }

  /**
   * `pulumi up --plan` prints each input and stack output that differs from the saved plan, even a secret one.
   * Pass whatever could make such a value differ, besides secret args. If it has changed since the plan, the run
   * stops at the next dynamic resource, and prints nothing of it.
   */
  planDependsOn(...values: unknown[]): void {
    this.planFingerprint = digest([this.planFingerprint, values]);
  }

  /** The options by which a dynamic resource stops such a run. */
  stalePlanOptions(): pulumi.CustomResourceOptions {
    return this.planFingerprint ? failStalePlan(this.planFingerprint) : {};
  }

  /** Wrap whatever comes from the args in this before it goes into a child. */
  markSecret<T>(value: T): pulumi.Input<T> {
    return this.secret ? (pulumi.secret(value) as pulumi.Output<T>) : value;
  }

  /** The `cluster` args as they may be stored: a kubeconfig's content is a secret, its path is not. */
  storedCluster({ moveTo, ...ref }: ClusterRef): pulumi.Input<ClusterRef> {
    return ref.kubeconfig && isKubeconfigContent(ref.kubeconfig) ? pulumi.secret(ref) : this.markSecret(ref);
  }

  /** Where this component keeps files of its own, such as known hosts, relative to the project. */
  workFile(name: string): string {
    return [
      ".shiftyard",
      ...[pulumi.getStack(), this.name].map((part) => part.replace(/[^\w.-]/g, "_")),
      name,
    ].join("/");
  }

  /** Shows the notes and warnings, and stops the run if there are errors. */
  report(findings: readonly Finding[]): void {
    for (const message of messagesAt("note", findings)) this.info(message);
    for (const message of messagesAt("warning", findings)) this.warn(message);
    failOnErrors(findings);
  }

  /**
   * Publishes the machines that this run destroys. Call it before declaring the children that do so: under
   * `shiftyard apply`, it stops a run that would destroy more than its preview showed.
   */
  async willDelete(deletions: Deletion[]): Promise<void> {
    publishDeletions(await urnOf(this.parent), deletions);
  }

  /** Likewise stops lower counts and restarts, such as "restart web-1", if that preview could not see in here. */
  async willDisrupt(changes: string[]): Promise<void> {
    refuseIfUnseen(await urnOf(this.parent), changes);
  }

  /** A line that shows while the component works, until the next takes its place. */
  readonly status = (line: string): void => void pulumi.log.info(line, this.parent, undefined, true);

  info(message: string, about: pulumi.Resource = this.parent): void {
    void pulumi.log.info(message, about);
  }

  warn(message: string, about: pulumi.Resource = this.parent): void {
    void pulumi.log.warn(message, about);
  }
}
