import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { resolveConfig } from "../../../components/rhel-workers/config/resolve.ts";
import { AMI, specOf } from "../../support/machine-api/rhel-objects.ts";
import { useSite } from "../../support/site.ts";

const site = useSite();

function varsFile(text) {
  const path = join(site.folder("vars"), "all.yml");
  writeFileSync(path, text);
  return path;
}

it.each([
  [{ ami: { rhel: 8.1 } }, /ami\.rhel: 8\.1 is a number.*"8\.10"/],
  [{ ami: { rhel: "8.1" } }, /unquoted 8\.10\. Write "8\.10", or "8\.1\.0"/],
  [{ ami: { rhel: "8" } }, /"8" is not a minor release/],
  [{ ami: { rhel: "8.10", id: AMI } }, /ami: has both rhel and id/],
  [{ ami: AMI }, /ami: "ami-\w+" is not a map/],
  [{ ami: undefined, keyName: undefined }, /ami: is required.*\n.*keyName: is required/],
  [{ publicKeyFile: "ops.pub" }, /both keyName and publicKeyFile/],
  [{ replicas: 3 }, /replicas: 3 is not a map\. Write \{ perSet: 3 \}/],
  [{ replicas: { perSet: 1, total: 2 } }, /both perSet and total/],
  [{ sources: { names: ["a"], selector: "a=b" } }, /cannot go with it/],
  [{ bastion: { host: "core@example.com:22" } }, /bastion\.host: .* is not a host name/],
  [{ bastion: { hots: "example.com" } }, /Did you mean host\?/],
  [{ nodeLabels: { "a b": "c" } }, /nodeLabels.*is not a label key/],
  [{ user: "-oProxyCommand=x" }, /is not a user name/],
])("refuses %j, and says what to write", (config, message) => {
  expect(() => specOf(config)).toThrow(message);
});

it("takes the playbook's variables where config is silent", () => {
  const ansibleVars = varsFile(
    [
      `openshift_aws_scaleup_ami: ${AMI}`,
      "openshift_aws_scaleup_key: libra",
      'openshift_aws_scaleup_key_path: "{{ home }}/id_rsa"',
      'kubeconfig_path: "{{ home }}/kubeconfig"',
      "home: /opt/app",
    ].join("\n"),
  );
  expect(resolveConfig({ ansibleVars })).toMatchObject({
    ami: { id: AMI },
    keyName: "libra",
    identityFile: "/opt/app/id_rsa",
    cluster: { kubeconfig: "/opt/app/kubeconfig" },
  });
  const spec = resolveConfig({
    ansibleVars,
    ami: { rhel: "8.10" },
    publicKeyFile: "k.pub",
    cluster: { kubeconfig: "own" },
  });
  expect([spec.ami.id, spec.keyName, spec.cluster.kubeconfig]).toEqual([undefined, undefined, "own"]);
});

it("minds Jinja only in a variable that it needs", () => {
  const ansibleVars = varsFile("openshift_aws_scaleup_ami: \"{{ lookup('env', 'AMI') }}\"");
  expect(specOf({ ansibleVars }).ami.id).toBe(AMI);
  expect(() => specOf({ ansibleVars, ami: {} })).toThrow(/openshift_aws_scaleup_ami uses the Jinja/);
});
