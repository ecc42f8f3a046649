import { once } from "node:events";
import { createServer } from "node:http";
import { describe, expect, test } from "vitest";
import { noHypervisor, useLab } from "../../support/libvirt/bootstrap-lab.ts";

const lab = useLab();

describe.skipIf(noHypervisor)("neither output nor state shows", () => {
  test("a secret arg, also when the wait fails", async () => {
    const stack = await lab.stack({ name: "secret-args", readiness: { sshTimeoutSeconds: 1 } });
    const { project } = stack;
    project.write("install/guest.qcow2", lab.blankImage("1G"));
    const secrets = { libvirtUri: `${lab.hypervisor.uri}&note=MARKER-uri`, hostname: "MARKER-hostname" };
    const flags = Object.entries(secrets).flatMap(([key, value]) => [
      "--secret",
      `bootstrapVm.${key}=${value}`,
    ]);
    await project.must("pulumi", "config", "set-all", "--path", ...flags);
    const output = await stack.refused("up", "--diff");
    expect(output).toContain("no SSH login");
    expect(output + (await project.state())).not.toContain("MARKER");
  });

  test("the token in an image's URL", async () => {
    const image = lab.blankImage("1G");
    const server = createServer((_request, response) => response.end(image)).listen(0, "127.0.0.1");
    await once(server, "listening");
    lab.site.defer(() => server.close().closeAllConnections());
    const url = `http://127.0.0.1:${server.address().port}/fcos.qcow2?token=MARKER`;
    // A stack of the same name would take the other test's VM for its own.
    const stack = await lab.stack(
      { image: { url, sha256: "f".repeat(64) }, ipAddress: "198.18.2.32" },
      "url",
    );
    const output = await stack.refused("up", "--diff");
    expect(output).toContain("/fcos.qcow2 has the checksum");
    expect(output + (await stack.project.state())).not.toContain("MARKER");
  });
});
