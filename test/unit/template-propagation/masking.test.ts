import { expect, test } from "vitest";
import { redact } from "../../../components/template-propagation/merge/describe.ts";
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

test("a probe's HTTP headers are hidden", () => {
  const template = sampleTemplate();
  const httpGet = { port: 80, httpHeaders: [{ name: "Authorization", value: "Bearer abcdef" }] };
  const probed = edit(template, ({ spec }) => (spec.readinessProbe = { httpGet }));
  const { changes } = propagate(adopted(vmFrom(template, "team/web"), template), probed);
  expect(changes).toMatchObject([{ path: "readinessProbe", to: "(hidden)" }]);
});
