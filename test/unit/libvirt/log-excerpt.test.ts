import { expect, test } from "vitest";
import { consoleExcerpt } from "../../../components/libvirt/domains/log-excerpt.ts";

const excerpt = (text) => consoleExcerpt("The log", { path: "/a.log", text }).slice(1).join("\n");

test.each([
  '"passwordHash": "$6$salt$MARKER./x"',
  '{"name":"Authorization","value":"Bearer MARKER-0123"}',
  "token: eyJhbGciOiJSUzI1.MARKER-a_b.c",
  "+ login eyJhbGciOiJSUzI1.MARKER-a_b.c",
  '{"auths":{"example.com":{"auth":"MARKER"}}}',
  String.raw`{\"auth\":\"MARKER\"}`,
  "GET https://user:MARKER@proxy.example.com/a?signature=MARKER: attempt #2",
  "root=/dev/vda password=MARKER",
  "-----BEGIN EC PRIVATE KEY-----\r\nMARKER\r\n-----END EC PRIVATE KEY-----",
  "-----BEGIN PRIVATE KEY-----\r\nMARKER",
])("hides the secret in %s", (text) => {
  expect(excerpt(text)).toContain("[hidden]");
  expect(excerpt(text)).not.toContain("MARKER");
});

test("keeps what Ignition says it cannot fetch, and only the end of a long log", () => {
  const line =
    'ignition[742]: GET error: Get "https://api-int.ocp.example.com:22623/config/worker": dial tcp: lookup api-int.ocp.example.com: no such host';
  const lines = excerpt(`${"earlier\r\n".repeat(5000)}${line}\r\n`).split("\n");
  expect([lines.length, lines.at(-1)]).toEqual([15, `  ${line}`]);
});
