// The Kubernetes objects of one watcher.
import { apps, coordination, core, rbac } from "@pulumi/kubernetes";
import * as pulumi from "@pulumi/pulumi";
import { ownerName } from "../../platform/owner.ts";
import type { Scope } from "../../platform/pulumi/scope.ts";
import type { Spec } from "../config/resolve.ts";
import { labelsOf, PASSPHRASE_KEY, STACK_ANNOTATION, volumeName } from "../plan/installed.ts";
import type { Plan } from "../plan/plan.ts";
import type { Role } from "../plan/roles.ts";
import { deploymentSpec, STACK_FILE_KEY } from "./pod.ts";

/** Without it, a field that someone edited by hand would fail the preview, where it should show as drift. */
const FORCE = { "pulumi.com/patchForce": "true" };
const NO_WAIT = { "pulumi.com/skipAwait": "true" };

export class WatcherObjects {
  readonly deployment: apps.v1.Deployment;
  readonly #scope: Scope;
  readonly #spec: Spec;
  readonly #shared: pulumi.CustomResourceOptions;

  constructor(
    scope: Scope,
    spec: Spec,
    plan: Plan,
    passphrase: pulumi.Input<string>,
    shared: pulumi.CustomResourceOptions,
  ) {
    this.#scope = scope;
    this.#spec = spec;
    this.#shared = shared;
    const prerequisites = [
      new core.v1.ServiceAccount(...this.#child("account", {}, NO_WAIT)),
      // Made here, so that the watcher needs no right to create Leases, which could not be limited to one name.
      new coordination.v1.Lease(...this.#child("lease", {})),
      new core.v1.ConfigMap(
        ...this.#child("config", { data: { [STACK_FILE_KEY]: scope.markSecret(plan.stackFile) } }),
      ),
      new core.v1.Secret(
        ...this.#child(
          "passphrase",
          // The plugin turns `stringData` into this only once it is known, which a saved plan would refuse.
          {
            data: {
              [PASSPHRASE_KEY]: pulumi
                .secret(passphrase)
                .apply((text) => Buffer.from(text).toString("base64")),
            },
          },
          { [STACK_ANNOTATION]: ownerName(scope.owner) },
        ),
      ),
      this.#volume(),
      ...plan.roles.map((role) => this.#roleAndBinding(role)),
    ];
    const body = { spec: scope.markSecret(deploymentSpec(spec, plan)) };
    const [name, args, options] = this.#child("deployment", body, spec.waitForReady ? {} : NO_WAIT);
    this.deployment = new apps.v1.Deployment(
      name,
      args,
      pulumi.mergeOptions(options, { dependsOn: prerequisites }),
    );
  }

  #volume(): pulumi.Resource {
    const { storageClass, storageGiB } = this.#spec;
    const spec = {
      accessModes: ["ReadWriteOnce"],
      storageClassName: storageClass,
      resources: { requests: { storage: `${storageGiB}Gi` } },
    };
    // Most storage classes bind a volume only once its pod exists, so waiting here would deadlock.
    return new core.v1.PersistentVolumeClaim(
      ...this.#child("state", { spec }, NO_WAIT, volumeName(this.#spec)),
    );
  }

  #roleAndBinding({ namespace, rules }: Role): pulumi.Resource {
    const spec = this.#spec;
    const [RoleClass, BindingClass] = namespace
      ? [rbac.v1.Role, rbac.v1.RoleBinding]
      : [rbac.v1.ClusterRole, rbac.v1.ClusterRoleBinding];
    const [roleName, bindingName] = namespace
      ? [`role-${namespace}`, `binding-${namespace}`]
      : ["cluster-role", "cluster-binding"];
    // Watchers in different namespaces may share a name, and need rights in the same place.
    const metadata = {
      namespace,
      name: `${spec.namespace}:${spec.name}`,
      labels: labelsOf(spec),
      annotations: FORCE,
    };
    const role = new RoleClass(this.#scope.childName(roleName), { metadata, rules }, this.#options());
    const binding = {
      metadata,
      subjects: [{ kind: "ServiceAccount", namespace: spec.namespace, name: spec.name }],
      roleRef: { apiGroup: "rbac.authorization.k8s.io", kind: role.kind, name: role.metadata.name },
    };
    return new BindingClass(this.#scope.childName(bindingName), binding, this.#options());
  }

  #child<Body>(suffix: string, body: Body, annotations: Record<string, string> = {}, name = this.#spec.name) {
    const { namespace } = this.#spec;
    const metadata = {
      namespace,
      name,
      labels: labelsOf(this.#spec),
      annotations: { ...FORCE, ...annotations },
    };
    return [this.#scope.childName(suffix), { metadata, ...body }, this.#options()] as const;
  }

  #options(): pulumi.CustomResourceOptions {
    return this.#scope.options(this.#shared);
  }
}
