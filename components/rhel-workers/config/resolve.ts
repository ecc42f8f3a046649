import type { z } from "zod";
import { AnsibleVars } from "../../platform/config/ansible-vars.ts";
import { clusterSchema } from "../../platform/config/cluster-schema.ts";
import { failOn } from "../../platform/errors.ts";
import { parseConfig } from "../../platform/config/parse-config.ts";
import { amiId, rhelWorkersSchema } from "./schema.ts";

const argsSchema = rhelWorkersSchema.safeExtend({ cluster: clusterSchema.prefault({}) });

/** The args, checked, with their defaults and with what `ansibleVars` adds. */
export type Spec = z.output<typeof argsSchema>;

export function resolveConfig(args: unknown): Spec {
  const given = parseConfig(argsSchema, args, "rhelWorkers");
  const spec = given.ansibleVars
    ? withAnsibleVars(given, AnsibleVars.read(given.ansibleVars, "rhelWorkers.ansibleVars"))
    : given;
  const errors: string[] = [];
  if (!spec.ami.id && !spec.ami.rhel) {
    errors.push('rhelWorkers.ami: is required. Use { rhel: "8.10" }, or { id: ami-... }.');
  }
  if (!spec.keyName && !spec.publicKeyFile) {
    errors.push(
      "rhelWorkers.keyName: is required. Name an EC2 key pair, or set publicKeyFile to create one.",
    );
  }
  failOn(errors);
  return spec;
}

// A variable is read only where config is silent, so Jinja in the others does no harm.
function withAnsibleVars(spec: Spec, vars: AnsibleVars): Spec {
  const { ami, cluster, keyName, publicKeyFile, identityFile } = spec;
  const variable = "openshift_aws_scaleup_ami";
  const id = ami.id || ami.rhel ? undefined : vars.text(variable);
  return {
    ...spec,
    ami: id ? { ...ami, id: parseConfig(amiId, id, variable) } : ami,
    keyName: publicKeyFile ? undefined : (keyName ?? vars.text("openshift_aws_scaleup_key")),
    identityFile: identityFile ?? vars.text("openshift_aws_scaleup_key_path"),
    cluster: { ...cluster, kubeconfig: cluster.kubeconfig ?? vars.text("kubeconfig_path") },
  };
}
