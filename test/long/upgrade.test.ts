// Stacks that a released Shiftyard made, taken over by today's code.
import { expect, test } from "vitest";
import { stringify } from "yaml";
import { sampleTemplate } from "../../sandbox/kubevirt/samples.ts";
import { PARTS, Sandbox } from "../../sandbox/sandbox.ts";
import { Unavailable } from "../../sandbox/site.ts";
import { CHECKOUT } from "../../toolchain/cache.ts";
import { ensureKubernetesPlugin } from "../../toolchain/pulumi.ts";
import { destroyWatcher } from "../support/automation.ts";
import { hasCommit, install, unpackRelease } from "../support/releases.ts";
import { useSite } from "../support/site.ts";

/** One commit for each released format. */
const RELEASES = ["eb75382"];

const site = useSite();

test.for(RELEASES)(
  "previews, updates and destroys a stack of four components from %s",
  async (commit, { skip }) => {
    skip(!hasCommit(commit), `this clone does not have commit ${commit}`);
    await ensureKubernetesPlugin();
    const sandbox = await Sandbox.start(site);
    const parts = await Promise.all(PARTS.map((part) => sandbox.add(part)));
    const missing = parts.find((part) => part instanceof Unavailable);
    if (missing) skip(missing.message);
    const { project, cluster } = sandbox;
    const get = async (...args) => (await project.must("oc", "get", ...args)).stdout;
    const uids = (kinds) => get(kinds, "-A", "-o", "jsonpath={.items[*].metadata.uid}");
    const domainId = async () => (await project.must("virsh", "list", "--id")).stdout.trim();
    await cluster.namespace("shiftyard");
    await cluster.namespace("team-a");
    project.write("extra.yaml", stringify(sampleTemplate("extra", "team-a")));
    const { cluster: login, bootstrapVm, rhelWorkers } = Object.assign({}, ...parts);
    const config = {
      cluster: login,
      bootstrapVm,
      rhelWorkers: { ...rhelWorkers, joinCommand: "true" },
      templatePropagation: { namespaces: ["openshift"], files: ["extra.yaml"] },
      templateWatcher: { image: "shiftyard:old", waitForReady: false },
    };
    await project.configure(config);
    const before = await uids("vm,machinesets,templates,deployments");

    install(project, await unpackRelease(site, commit));
    await project.up();
    const made = [await uids("vm,machinesets,machines,templates,deployments,secrets,pvc"), await domainId()];

    install(project, CHECKOUT);
    const { steps } = JSON.parse((await project.preview("--json")).stdout);
    // While hosts have not joined, each run replaces the command that joins them, in order to run it again.
    const lost = steps.filter(({ op, urn }) => /replace|delete/.test(op) && !urn.endsWith("::rhel-join"));
    expect(lost.map(({ op, urn }) => `${op} ${urn}`)).toEqual([]);

    const template = sampleTemplate();
    template.objects[0].spec.template.spec.domain.memory.guest = "4Gi";
    await cluster.apply(template);
    await project.configure({
      ...config,
      bootstrapVm: { ...bootstrapVm, vcpus: 2 },
      rhelWorkers: { ...rhelWorkers, nodeLabels: { tier: "batch" } },
      templateWatcher: { ...config.templateWatcher, image: "shiftyard:new" },
    });
    await project.up();
    expect(await get("vm", "-A", "-o", "jsonpath={..memory.guest}")).toBe("4Gi 4Gi 4Gi 8Gi 8Gi");
    expect(await get("machinesets", "-A", "-o", "jsonpath={..spec.metadata.labels.tier}")).toBe(
      "batch batch",
    );
    expect(await get("deployments", "-A", "-o", "jsonpath={..containers[0].image}")).toBe("shiftyard:new");
    expect((await project.must("virsh", "vcpucount", "test-bootstrap", "--config")).stdout.trim()).toBe("2");
    expect([
      await uids("vm,machinesets,machines,templates,deployments,secrets,pvc"),
      await domainId(),
    ]).toEqual(made);
    await project.preview("--expect-no-changes");

    await destroyWatcher(cluster, project);
    expect(await uids("vm,machinesets,templates,deployments")).toBe(before);
    expect((await project.must("virsh", "-q", "list --all; vol-list default")).stdout.trim()).toBe("");
  },
);
