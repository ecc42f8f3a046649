import * as fc from "fast-check";
import { expect, test } from "vitest";
import { z } from "zod";
import { redactCredentials } from "../../../automation/engine/pulumi-process.ts";
import { quotedLogLine } from "../../../components/libvirt/domains/log-excerpt.ts";
import { imageLabel } from "../../../components/libvirt/image/read.ts";
import { parseConfig } from "../../../components/platform/config/parse-config.ts";
import { environmentProxy } from "../../../components/platform/http/proxy.ts";
import { redact, showValue } from "../../../components/template-propagation/vm/show-value.ts";

const orError = (work) => (url) => {
  try {
    return work(url);
  } catch (error) {
    return error.message;
  }
};

// The parts of a password are 7 and z, which nothing else in these texts has.
const passwords = fc.string({ unit: fc.constantFrom(..."7z@/:#?["), minLength: 1, maxLength: 8 });

test.each([
  ["a plan", (url) => showValue(["url"], url)],
  ["an error about a VM", (url) => redact(`cannot fetch ${url}`, [])],
  ["an error of Pulumi's", (url) => redactCredentials(`open "${url}" failed`)],
  ["a guest's log", (url) => quotedLogLine(`GET ${url}: attempt #2`)],
  ["an image's name", (url) => imageLabel({ url })],
  ["an error in the config", orError((url) => parseConfig(z.number(), url, "key"))],
  [
    "advice on a proxy",
    orError((url) => environmentProxy(new URL("https://api"), { HTTPS_PROXY: url }).advice),
  ],
])("%s shows no part of a URL's password, whatever is in it", (_, show) => {
  const examples = [["z@z/z"], ["77/z"], ["z/z@z/z"], [`z/${"z".repeat(300)}`]];
  fc.assert(
    fc.property(passwords, (password) => {
      expect(show(`https://bob:${password}@host/a`)).not.toMatch(/[7z]/);
    }),
    { seed: 1, numRuns: 300, examples },
  );
});

test("an image's digest stays in sight after its login", () => {
  expect(redact("docker://bob:a@b/c@host/os@sha256:ab", [])).toBe("docker://(hidden)@host/os@sha256:ab");
});
