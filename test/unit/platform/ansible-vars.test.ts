import { expect, test } from "vitest";
import { AnsibleVars } from "../../../components/platform/config/ansible-vars.ts";
import { parseDocuments } from "../../../components/platform/yaml.ts";

const vars = (yaml) => new AnsibleVars(parseDocuments(yaml, "all.yml", "text"), "ansibleVars: all.yml");

test("keeps an unquoted MAC and version as they were written", () => {
  const file = vars("vm: { mac: 52:54:00:00:10:31, release: 8.10 }");
  expect([file.text("vm.mac"), file.text("vm.release")]).toEqual(["52:54:00:00:10:31", "8.10"]);
});

test("follows references through text, maps and lists", () => {
  const file = vars(`
domain: example.com
zone: "lab.{{domain}}"
servers: [192.0.2.1, "{{ net['second dns'] }}"]
net: { second dns: 192.0.2.2, all: "{{ servers }}" }
alias: "{{ net }}"
host: "a.{{ zone }} at {{ servers[0] }}"`);
  expect(file.text("host")).toBe("a.lab.example.com at 192.0.2.1");
  expect(file.list("alias.all")).toEqual(["192.0.2.1", "192.0.2.2"]);
  expect(file.list("domain")).toEqual(["example.com"]);
});

test("reads yes, no, numbers and merged maps", () => {
  const file = vars("a: yes\nb: False\nbase: &base { cpus: 4 }\nvm: { <<: *base }");
  expect([file.boolean("a"), file.boolean("b"), file.number("vm.cpus")]).toEqual([true, false, 4]);
});

test("counts an empty, null or absent variable as unset", () => {
  const file = vars("a:\nb: ~\nc: null\nd: text");
  for (const path of ["a", "b", "c", "d.e", "constructor", "f.g"]) expect(file.has(path)).toBe(false);
});

const AWKWARD = `
fine: ok
filter: "{{ fine | upper }}"
block: "{% if fine %}x{% endif %}"
secret: !vault |
  $ANSIBLE_VAULT;1.1;AES256
  3132
indirect: "x-{{ secret }}"
dangling: "{{ nowhere }}"
loop: "{{ pool }}"
pool: "{{ loop }}"
map: { a: b }`;

test("ignores Jinja and vault text in values that are not needed", () => {
  expect(vars(AWKWARD).text("fine")).toBe("ok");
});

test.each([
  ["filter", 'filter uses the Jinja "{{ fine | upper }}"'],
  ["block", 'block uses the Jinja "{% if fine %}"'],
  ["indirect", "secret is vault text"],
  ["dangling", "dangling refers to nowhere, which this file does not set"],
  ["loop", "loop refers to itself: loop -> pool -> loop"],
  ["map", "map is a list or map"],
])("names the file and the cause when %s is needed", (path, message) => {
  expect(() => vars(AWKWARD).text(path)).toThrow(`ansibleVars: all.yml: ${message}`);
});

test("refuses references that multiply without bound", () => {
  const lines = Array.from({ length: 40 }, (_, n) => `v${n}: "{{ v${n + 1} }}{{ v${n + 1} }}"`);
  expect(() => vars(`${lines.join("\n")}\nv40: x`).text("v0")).toThrow("limit of 1000 references");
});

test("refuses an encrypted file and a playbook", () => {
  expect(() => vars("$ANSIBLE_VAULT;1.1;AES256\n3132")).toThrow("encrypted with ansible-vault");
  expect(() => vars("- hosts: all")).toThrow("not one map of variables");
});
