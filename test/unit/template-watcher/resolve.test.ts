import { expect, it } from "vitest";
import { readStackConfig } from "../../../components/stack-config.ts";
import { resolveConfig } from "../../../components/template-watcher/config/resolve.ts";

const argsWith = (propagation) => ({ image: "shiftyard:test", propagation });

it.each([
  [{ onConflict: "keep" }, 'onConflict: "keep" is not allowed. Use keepVm, useTemplate, fail.'],
  [{ alow: ["tpm"] }, "alow: unknown key. Did you mean allow?"],
  [{ rollout: { restart: "always" } }, 'rollout.restart: "always" is not allowed.'],
  [{ vms: { selector: "a b" } }, 'vms.selector: "a b"'],
  [{ files: ["app.yaml"] }, "files: must be empty."],
  [{ namespaces: [] }, "namespaces: is empty, so there is nothing to watch."],
])("refuses the propagation %j, as an arg and before a stack starts any component", (propagation, error) => {
  const args = argsWith(propagation);
  const config = { "shiftyard:templateWatcher": JSON.stringify(args) };
  expect(() => resolveConfig(args)).toThrow(`templateWatcher.propagation.${error}`);
  expect(() => readStackConfig(config, "shiftyard")).toThrow(`templateWatcher.propagation.${error}`);
});

it("takes numbers and booleans as text, and leaves them as written for the pod", () => {
  const propagation = { adoptUnknown: "true", rollout: { canary: "2" } };
  const spec = resolveConfig(argsWith(propagation));
  expect(spec.propagation).toMatchObject({ adoptUnknown: true, rollout: { canary: 2 } });
  expect(spec.propagationAsWritten).toEqual(propagation);
});
