import { beforeAll, describe, expect, test } from "vitest";
import { VMS } from "../../../components/template-propagation/vm/kinds.ts";
import { brokenAdmissionRules } from "../../../components/template-propagation/kubevirt/admission/rules.ts";
import { validate } from "../../../components/template-propagation/kubevirt/admission/validations.ts";
import { startVirtualization } from "../../support/template-propagation/fleet.ts";
import {
  adopted,
  ALL_HOLDS,
  comparable,
  domainOf,
  edit,
  propagate,
  specOf,
} from "../../support/template-propagation/merging.ts";
import { processedVm, realTemplate } from "../../support/oc-process.ts";
import { hasShared, sharedFiles } from "../../support/shared.ts";
import { useSite } from "../../support/site.ts";

const site = useSite();
let cluster;
beforeAll(async () => {
  ({ cluster } = await startVirtualization(site));
});

describe.skipIf(!hasShared)("real releases", () => {
  const families = Map.groupBy(sharedFiles("kubevirt/templates"), (file) => file.split(".v")[0]);
  const pairs = [...families.values()].flatMap((files) =>
    files.flatMap((a) => files.filter((b) => b !== a).map((b) => [a, b])),
  );
  const memoryOf = (vm) => domainOf(vm).memory?.guest ?? domainOf(vm).resources.requests.memory;

  test.each(pairs)("%s to %s gives VMs that the real CRD accepts", async (from, to) => {
    const [a, b] = [realTemplate(from), realTemplate(to)];
    const namespace = `pair-${pairs.findIndex((pair) => pair[0] === from && pair[1] === to)}`;
    const [untouched, fresh] = [
      await processedVm(site, a, namespace, "vm"),
      await processedVm(site, b, namespace, "vm"),
    ];
    const edited = edit(untouched, ({ domain, devices }) => {
      if (domain.memory) domain.memory.guest = "12Gi";
      else domain.resources.requests.memory = "12Gi";
      domain.cpu.sockets = 4;
      devices.disks[0].bootOrder = 1;
    });

    for (const original of [untouched, edited]) {
      for (const allow of [[], ALL_HOLDS]) {
        await cluster.api.delete(VMS, original.metadata);
        await cluster.apply(original);
        const live = await cluster.api.get(VMS, original.metadata);
        const plan = propagate(adopted(live, a), b, { allow });
        expect([plan.leftAlone, plan.blockedBy]).toEqual([undefined, []]);
        const written = await cluster.api.patch(VMS, live.metadata, plan.patch ?? {}, { strict: true });
        written.metadata.annotations = plan.vm.metadata.annotations;

        expect([...brokenAdmissionRules(written), ...validate(written, undefined).broken]).toEqual([]);
        expect(written.spec.dataVolumeTemplates).toEqual(live.spec.dataVolumeTemplates);
        expect(written.spec.running).toBe(false);
        expect(domainOf(written).firmware.uuid).toBe(domainOf(live).firmware.uuid);
        expect(specOf(written).volumes.map(({ name, ...source }) => source)).toEqual(
          specOf(live).volumes.map(({ name, ...source }) => source),
        );
        if (original === edited)
          expect([memoryOf(written), domainOf(written).cpu.sockets]).toEqual(["12Gi", 4]);
        if (allow.length === 0)
          expect(domainOf(written).firmware.bootloader).toEqual(domainOf(live).firmware.bootloader);
        expect(propagate(written, b, { allow }).patch).toBeUndefined();
      }
    }

    // Apart from what is never changed: the disks' DataVolumes, and an architecture once it is set.
    const inert = (vm) =>
      comparable(edit(vm, ({ vm, spec }) => [delete vm.spec.dataVolumeTemplates, delete spec.architecture]));
    expect(inert(propagate(adopted(untouched, a), b, { allow: ALL_HOLDS }).vm)).toEqual(inert(fresh));
  });
});
