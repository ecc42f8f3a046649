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
  constructor(name, args, opts, found) {
    super("test:index:Remembering", name, {}, opts);
    this.done = this.fromClusterArgs(name, args, async (_plain, scope) => {
      if (found) scope.planDependsOn(found);
      return (await remember(scope, { name: "Memory", module: "memory" }, {})).kept;
    });
  }
}

let made = 0;
async function memoryOptions(args, found) {
  let ignored;
  const transformations = [({ opts }) => void (ignored = opts.ignoreChanges)];
  await knownValue(new Remembering(`run-${++made}`, args, { transformations }, found).done);
  return ignored;
}

const login = (token) => ({
  cluster: { kubeconfig: `kind: Config\nusers: [{ user: { token: ${token} } }]\n` },
});

test.each([
  ["login", (value) => memoryOptions(login(value))],
  ["secret arg", (value) => memoryOptions({ hostname: pulumi.secret(value) })],
  ["plain arg beside a secret one", (value) => memoryOptions({ user: value, key: pulumi.secret("k") })],
  ["value that the component has found", (value) => memoryOptions({}, value)],
])(
  "any component's memory has other options for another %s, so a saved plan stops there",
  async (_, optionsFor) => {
    const planned = await optionsFor("first");
    expect(planned).toEqual([expect.stringMatching(/^plannedFor_[0-9a-f]+$/)]);
    expect(await optionsFor("first")).toEqual(planned);
    expect(await optionsFor("second")).not.toEqual(planned);
  },
);

test("with no secret, a saved plan stays valid under a kubeconfig of another path", async () => {
  expect(await memoryOptions({ cluster: { kubeconfig: "~/.kube/config" } })).toBeUndefined();
});
