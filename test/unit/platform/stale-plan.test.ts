// That the engine compares options before inputs is shown in test/long/template-propagation/stale-plan.test.ts.
import * as pulumi from "@pulumi/pulumi";
import { beforeAll, expect, test } from "vitest";
import { Component } from "../../../components/platform/pulumi/component.ts";
import { remember } from "../../../components/platform/pulumi/dynamic-resource.ts";
import { knownValue } from "../../../components/platform/pulumi/sdk-internals.ts";

beforeAll(() =>
  pulumi.runtime.setMocks({
    newResource: ({ name }) => ({ id: name, state: { kept: "x" } }),
    call: () => ({}),
  }),
);

class Remembering extends Component {
  done;
  constructor(name, args, opts) {
    super("test:index:Remembering", name, {}, opts);
    const type = { name: "Memory", module: "memory" };
    this.done = this.fromArgs(name, args, async (_plain, scope) => (await remember(scope, type, {})).kept);
  }
}

async function memoryOptions(name, kubeconfig) {
  let ignored;
  const transformations = [({ opts }) => void (ignored = opts.ignoreChanges)];
  await knownValue(new Remembering(name, { cluster: { kubeconfig } }, { transformations }).done);
  return ignored;
}

test("any component's memory has other options for another login, so a saved plan stops there", async () => {
  const login = (token) => pulumi.secret(`kind: Config\nusers: [{ user: { token: ${token} } }]\n`);
  const planned = await memoryOptions("planned", login("token-1"));
  expect(planned).toEqual([expect.stringMatching(/^plannedFor_[0-9a-f]+$/)]);
  expect(await memoryOptions("same", login("token-1"))).toEqual(planned);
  expect(await memoryOptions("renewed", login("token-2"))).not.toEqual(planned);
  expect(await memoryOptions("path", "~/.kube/config")).toBeUndefined();
});
