import { expect, test } from "vitest";
import { environmentProxy } from "../../../components/platform/http/proxy.ts";

test.each([
  ["api.lab.example.com:6443", "", true],
  ["api.lab.example.com:6443", "*", false],
  ["api.lab.example.com:6443", "other.test, Example.com", false],
  ["api.lab.example.com:6443", ".example.com", false],
  ["api.lab.example.com:6443", "*.example.com", false],
  ["example.com", ".example.com", true],
  ["example.com", "example.com:443", false],
  ["badexample.com", "example.com", true],
  ["api.lab.example.com:6443", "example.com:443", true],
  ["192.0.2.7:6443", "192.0.2.0/24", false],
  ["192.0.2.7:6443", "198.51.100.0/24,2001:db8::/32,2.7", true],
  ["192.0.2.7:6443", "192.0.2.7:6443", false],
  ["[2001:db8::7]:6443", "2001:db8::/32", false],
  ["[2001:db8::7]:6443", "[2001:db8:0::7]:6443", false],
  ["localhost:6443", "", false],
  ["[::1]:6443", "", false],
])("whether %s is reached through the proxy under NO_PROXY=%s is %s", (host, no_proxy, proxied) => {
  const env = { HTTPS_PROXY: "proxy.example.com:3128", no_proxy };
  expect(environmentProxy(new URL(`https://${host}`), env)?.url.origin).toBe(
    proxied ? "http://proxy.example.com:3128" : undefined,
  );
});

test("a bare % in a proxy's password is refused without quoting it", () => {
  const proxyWith = (password) =>
    environmentProxy(new URL("http://example.com"), {
      HTTP_PROXY: `http://me:${password}@proxy.example.com`,
    });
  expect(() => proxyWith("100%sure")).toThrow(
    /^HTTP_PROXY has a % in its user or password. Write that as %25.$/,
  );
  expect(proxyWith("100%25sure").url.host).toBe("proxy.example.com");
});
