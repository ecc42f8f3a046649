import { expect, test } from "vitest";
import { noHypervisor, useLab } from "../../support/libvirt/bootstrap-lab.ts";

const lab = useLab();

test.skipIf(noHypervisor)(
  "waits again after each start, and runs readiness.commands once for each build",
  async () => {
    const stack = await lab.stack({
      libvirtUri: lab.hypervisor.sshUri,
      netmask: 24,
      readiness: { commands: ["echo ran >>/opt/openshift/command; sync"] },
    });
    const { project } = stack;
    const commandRuns = () => stack.inGuest("wc -l </opt/openshift/command");
    expect((await project.up()).output).toMatch(
      /SSH is up[^]*etcd-bootstrap done[^]*mco-bootstrap done[^]*Masters may now start/,
    );

    await stack.set({ vcpus: 2 });
    expect((await project.up()).output).not.toContain("waiting for SSH");

    await lab.hypervisor.virsh("destroy", "test-bootstrap");
    await project.must("pulumi", "refresh", "--yes", "--skip-preview");
    expect((await project.up()).output).toContain("SSH is up");
    expect(await commandRuns()).toBe("1");

    stack.writeIgnition({ "/opt/openshift/edition": "2" });
    expect((await project.up()).output).toMatch(
      /rebuilt with a new disk: ignitionFile changed[^]*mco-bootstrap done/,
    );
    expect(await stack.inGuest("cat /opt/openshift/edition")).toBe("2");
    expect(await commandRuns()).toBe("1");
  },
);
