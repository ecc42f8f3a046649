import { createHash } from "node:crypto";
import { once } from "node:events";
import { existsSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import lock from "../../package-lock.json";
import { cached, cachedPath, run } from "../../toolchain/cache.ts";
import { PLUGIN_VERSIONS, PULUMI_RELEASE } from "../../toolchain/pins.ts";
import { downloadRelease } from "../../toolchain/release.ts";
import { useSite } from "../support/site.ts";

const site = useSite();
beforeEach(() => void vi.stubEnv("SHIFTYARD_CACHE", site.folder("cache")));
afterEach(() => vi.unstubAllEnvs());

test("the plugins have the versions that their SDKs ask for", () => {
  for (const [name, version] of Object.entries(PLUGIN_VERSIONS)) {
    expect(lock.packages[`node_modules/@pulumi/${name}`].version).toBe(version);
  }
});

test("two installs at once build once, and one that failed or died leaves nothing in the way", async () => {
  await expect(cached("tool", 1, () => Promise.reject(new Error("cut")))).rejects.toThrow("cut");
  const deadPid = (await run("sh", ["-c", "echo $$"])).trim();
  symlinkSync(deadPid, `${cachedPath("tool", 1)}.lock`);
  const build = vi.fn(async (folder) => writeFileSync(join(folder, "done"), await run("sleep", ["0.3"])));
  const [first, second] = await Promise.all([cached("tool", 1, build), cached("tool", 1, build)]);
  expect([first, build.mock.calls.length, existsSync(join(second, "done"))]).toEqual([second, 1, true]);
});

/** Downloads from a server that meets its first requests with `faults`: a status, "hang" or "reset". */
async function download(faults, { checksum = undefined, checksumsMs = 60_000 } = {}) {
  const source = site.folder("release");
  mkdirSync(join(source, "pulumi"));
  writeFileSync(join(source, "pulumi/pulumi"), "the CLI");
  await run("tar", ["-czf", "archive", "pulumi"], { cwd: source });
  const archive = readFileSync(join(source, "archive"));
  const name = `pulumi-v${PULUMI_RELEASE}-${process.platform}-${process.arch}.tar.gz`;
  const sum = checksum ?? createHash("sha256").update(archive).digest("hex");
  const server = createServer(({ url }, response) => {
    const fault = faults.shift();
    if (fault === "reset") response.destroy();
    else if (fault !== "hang")
      response.writeHead(fault ?? 200).end(url.endsWith(name) ? archive : `${sum}  ${name}\n`);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  site.defer(() => server.close().closeAllConnections());
  const folder = site.folder("download");
  const patience = { pauseMs: 0, checksumsMs, archiveMs: 60_000 };
  const found = await downloadRelease(folder, `http://127.0.0.1:${server.address().port}`, patience);
  return found && readFileSync(join(folder, "bin/pulumi"), "utf8");
}

test("the official release is unpacked only if its checksum is right", async () => {
  expect(await download([])).toBe("the CLI");
  await expect(download([], { checksum: "0".repeat(64) })).rejects.toThrow(
    "does not match its published checksum",
  );
});

test("the older Pulumi is chosen only when every request for the release is refused", async () => {
  expect(await download([403, "reset", 404])).toBe(false);
  expect(await download(["reset", 503, undefined, 502])).toBe("the CLI");
  await expect(download([503, 403, 403])).rejects.toThrow("cannot be downloaded now (HTTP status 503)");
});

test("a timeout chooses no Pulumi, and says how to go on", async () => {
  await expect(download(["hang", "hang", "hang"], { checksumsMs: 20 })).rejects.toThrow(
    "(no answer in time). Run this again, or set SHIFTYARD_OFFLINE=1",
  );
});

test("a signal ends a build with all that it has started, and the wait for another's build", async () => {
  const stop = new AbortController();
  const started = Promise.withResolvers();
  // The shell's own child holds the pipes open, so `run` ends only if that has ended too.
  const script = "sh -c 'echo started >&2; exec sleep 600'; :";
  const build = () => run("sh", ["-c", script], { signal: stop.signal, onErrorLine: started.resolve });
  const both = Promise.allSettled([1, 2].map(() => cached("slow", 1, build, stop.signal)));
  await started.promise;
  stop.abort();
  expect((await both).map(({ reason }) => reason.name)).toEqual(["AbortError", "AbortError"]);
  expect(existsSync(cachedPath("slow", 1))).toBe(false);
});
