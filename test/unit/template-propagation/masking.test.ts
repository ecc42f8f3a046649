import { expect, test } from "vitest";
import { redact, secretsIn, showValue } from "../../../components/template-propagation/vm/show-value.ts";
import { sampleTemplate, vmFrom } from "../../../sandbox/kubevirt/samples.ts";
import { adopted, edit, propagate } from "../../support/template-propagation/merging.ts";

test.each([
  ["https://bob:pa/ss@host/x", "https://(hidden)@host/x"],
  ["https://host/a.img?v=2&X-Amz-Signature=abc", "https://host/a.img?v=2&X-Amz-Signature=(hidden)"],
  ["https://host/a.img?private_token=abc&v=2", "https://host/a.img?private_token=(hidden)&v=2"],
])("the credential in %s is hidden", (url, shown) => {
  expect(redact(url, [])).toBe(shown);
});

test.each([
  "docker://host:5000/os@sha256:ab",
  "docker://host/os:9@sha256:ab",
  "docker://[::1]:5000/os@sha256:ab",
])("the image %s is shown whole", (url) => expect(redact(url, [])).toBe(url));

test.each([
  ["https://bob:mar@k/er@host/a#token", "https://(hidden)@host/a#(hidden)"],
  ["https://bob:mar@ker#1@host/a", "https://(hidden)"],
  ["https://bob:marker@host/a#to@ken", "https://(hidden)"],
  ["https://bob:mar ker@host/a", "https://(hidden)"],
  ["https://bob:ma/r@ker@host/a?t=token", "https://(hidden)@host/a?(hidden)"],
  ["https://bob:mar?ker@host/a", "https://(hidden)"],
  ["https://bob:marker@host?t=to@ken", "https://(hidden)"],
  ["/up?next=https://bob:marker@host/a", "/up?(hidden)"],
])("neither the plan nor an error shows a part of the login or query of %s", (url, shown) => {
  expect(showValue(["url"], url)).toBe(shown);
  expect(redact(`cannot fetch ${url}`, secretsIn([{ url }]))).toBe(`cannot fetch ${shown}`);
});

test.each([
  ["one two three", ["one two", "two three"], "(hidden)"],
  ["https://bob:marker@host/a", ["ker@host"], "https://(hidden)/a"],
  ["https://host/a?token=marker", ["token"], "https://host/a?(hidden)=(hidden)"],
])("a secret in %s does not uncover another", (text, secrets, shown) => {
  expect(redact(text, secrets)).toBe(shown);
});

const SECRET = "correct-horse";
const annotate =
  (key, value) =>
  ({ vm }) =>
    (vm.metadata.annotations = { [key]: value });
const merged = (change) =>
  propagate(adopted(vmFrom(sampleTemplate(), "team/web"), sampleTemplate()), edit(sampleTemplate(), change));

test.each([
  ["an annotation", annotate("example.com/root", SECRET)],
  ["an instance's annotation", ({ vm }) => (vm.spec.template.metadata.annotations = { note: SECRET })],
  ["a disk's annotation", ({ vm }) => (vm.spec.dataVolumeTemplates[0].metadata.annotations = { a: SECRET })],
  [
    "kernel arguments",
    ({ domain }) => (domain.firmware = { kernelBoot: { kernelArgs: `rootpw=${SECRET}` } }),
  ],
  ["a probe's command", ({ spec }) => (spec.livenessProbe = { exec: { command: ["mysql", `-p${SECRET}`] } })],
  [
    "a probe's query",
    ({ spec }) => (spec.livenessProbe = { httpGet: { port: 80, path: `/up?t=${SECRET}` } }),
  ],
  [
    "a link's query",
    ({ vm }) =>
      (vm.spec.dataVolumeTemplates[0].spec.source = { http: { url: `https://host/a?t=${SECRET}` } }),
  ],
  [
    "a link's fragment",
    ({ vm }) => (vm.spec.dataVolumeTemplates[0].spec.source = { http: { url: `https://host/a#${SECRET}` } }),
  ],
  ["the chassis", ({ domain }) => (domain.chassis = { asset: SECRET })],
])("a password in %s is hidden, whatever it is called", (_, change) => {
  const { changes, secrets } = merged(change);
  expect(secrets().join()).toContain(SECRET);
  const shown = JSON.stringify(changes);
  expect(shown).toContain("(hidden)");
  expect(shown).not.toContain(SECRET);
});

test.each([
  ["vm.kubevirt.io/os", "rhel9"],
  ["descheduler.alpha.kubernetes.io/evict", "true"],
])("the annotation %s is a setting, and is shown", (key, value) => {
  expect(merged(annotate(key, value)).changes).toMatchObject([{ to: value }]);
});

test("an error does not quote free text, even where one text is part of another", () => {
  const { secrets } = merged(({ vm }) => (vm.metadata.annotations = { a: "correct", b: SECRET }));
  expect(redact(`Invalid value: "${SECRET}"`, secrets())).toBe('Invalid value: "(hidden)"');
});

test("a probe's HTTP headers are hidden", () => {
  const template = sampleTemplate();
  const httpGet = { port: 80, httpHeaders: [{ name: "Authorization", value: "Bearer abcdef" }] };
  const probed = edit(template, ({ spec }) => (spec.readinessProbe = { httpGet }));
  const { changes } = propagate(adopted(vmFrom(template, "team/web"), template), probed);
  expect(changes).toMatchObject([{ path: "readinessProbe", to: "(hidden)" }]);
});
