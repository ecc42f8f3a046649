import { expect, test } from "vitest";
import { checkSizes } from "../../../components/bootstrap-vm/plan/check-sizes.ts";
import { sampleVm } from "../../support/libvirt/bootstrap-samples.ts";

const GIB = 2 ** 30;
const said = (findings) => findings.map(({ level, message }) => `${level}: ${message}`);

test.each([
  [{}, 500, []],
  [{ memoryGiB: 8 }, 500, [/^warning: .* minimum: memoryGiB 8 < 16\.$/]],
  [{}, 50, [/^warning: .* 50 GiB free, and the thin disks of 1 new VM may grow to 100 GiB/]],
  [{}, 1, [/^error: .* 1 GiB free, and a VM needs more than 2 GiB/]],
  [{}, undefined, [/^note: .* does not report its free space/]],
  [{ diskGiB: 15 }, 500, [/^error: .* smaller than the image \(16 GiB\)/, /^warning/]],
])("sizes %j with %s GiB free get %s", (config, free, messages) => {
  const findings = checkSizes(
    sampleVm(config),
    { virtualBytes: 16 * GIB, packedBytes: 2 * GIB },
    { active: true, freeBytes: free && free * GIB },
  );
  expect(said(findings)).toEqual(messages.map((message) => expect.stringMatching(message)));
});
