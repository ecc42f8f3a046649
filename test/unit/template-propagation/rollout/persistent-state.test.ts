import { expect, test } from "vitest";
import { mayDropState } from "../../../../components/template-propagation/rollout/guest/rollback.ts";

const preferring = (name) => ({ spec: { preference: { name } } });
const instanceWith = (tpm) => ({ spec: { domain: { devices: { tpm } } } });

test.each([
  ["its instance has a persistent TPM", instanceWith({ persistent: true }), "earlier", true],
  ["its instance has none", instanceWith({}), "earlier", false],
  ["no instance shows what its new preference gave it", undefined, "earlier", true],
  ["it has no instance, and its preference stays", undefined, "now", false],
])("whether a rollback may drop a VM's state, if %s", (_, instance, earlier, mayDrop) => {
  expect(mayDropState(preferring("now"), instance, preferring(earlier))).toBe(mayDrop);
});

test("a rollback that switches a persistent TPM off again would drop its state", () => {
  const vmWith = (tpm) => ({ spec: { template: instanceWith(tpm) } });
  const on = { persistent: true };
  expect(mayDropState(vmWith(on), instanceWith(on), vmWith({ ...on, enabled: false }))).toBe(true);
});
