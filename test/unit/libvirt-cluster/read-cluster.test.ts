import { expect, test } from "vitest";
import { askUntilAnswered } from "../../../components/libvirt-cluster/api/read-cluster.ts";

const [SILENCE, ANSWER] = [{ why: "the cluster's API does not answer" }, { view: { nodes: [] } }];

test.each([
  ["outlasts a gap in the API", 600, ANSWER],
  ["gives the reason at its deadline", 0, SILENCE],
])("asking until the cluster answers %s", async (_name, seconds, expected) => {
  const answers = [SILENCE, SILENCE, ANSWER];
  expect(await askUntilAnswered(async () => answers.shift(), seconds)).toBe(expected);
});
