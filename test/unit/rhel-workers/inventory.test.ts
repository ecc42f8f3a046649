import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { parse } from "yaml";
import { whyUnwritable } from "../../../components/platform/files.ts";
import { inventoryText } from "../../../components/rhel-workers/ansible/inventory.ts";
import { useSite } from "../../support/site.ts";

const site = useSite();

function file(text, mode = 0o600) {
  const path = join(site.folder("files"), "file");
  writeFileSync(path, text, { mode });
  return path;
}

it("tells beforehand where an inventory cannot be written", () => {
  expect(whyUnwritable(join(site.dir, "new/folders/inventory.yaml"))).toBeUndefined();
  expect(whyUnwritable(site.dir)).toBe("is a folder");
  expect(whyUnwritable(join(file(""), "inventory.yaml"))).toMatch(/which is not a folder/);
});

const hosts = [
  { name: "new", address: "192.0.2.1", joined: false },
  { name: "node", address: "192.0.2.2", joined: true },
];
const options = {
  user: "ec2-user",
  sshConfigFile: "/a b/ssh_config",
  kubeconfigFile: "/kubeconfig",
  vars: {},
};

it("holds what scale-up needs, and no Node in new_workers", () => {
  const vars = {
    ansible_user: "ec2-user",
    ansible_become: true,
    ansible_host_key_checking: true,
    ansible_ssh_common_args: "-F '/a b/ssh_config'",
  };
  expect(parse(inventoryText(hosts, options)).all).toEqual({
    vars: { openshift_kubeconfig_path: "/kubeconfig" },
    children: {
      new_workers: { vars, hosts: { new: { ansible_host: "192.0.2.1", node_name: "new" } } },
      workers: { vars, hosts: { node: { ansible_host: "192.0.2.2", node_name: "node" } } },
    },
  });
});

it("keeps text that Ansible's YAML would take for something else", () => {
  const vars = { a: "yes", b: "8.10", c: "12:30", d: "x: y # z" };
  expect(
    parse(inventoryText(hosts, { ...options, vars }), { version: "1.1" }).all.children.workers.vars,
  ).toMatchObject(vars);
});
