import { expect, it } from "vitest";
import { workersIn } from "../../../components/worker-pools/status.ts";
import { awsOf, clonesOf, machineFrom, parsedSet, worker } from "../../support/machine-api/rhel-objects.ts";

it("counts RHEL workers, which are outdated by their AMI", () => {
  const [set] = clonesOf([worker("a")], { replicas: { perSet: 2 } });
  const [earlier] = clonesOf([worker("a")], {}, { image: { id: "ami-earlier" } });
  const machines = [machineFrom(set, "new"), machineFrom(earlier, "old")];
  expect(workersIn({ sets: [worker("a"), set].map(parsedSet), machines })).toMatchObject([
    {
      pool: undefined,
      wanted: 2,
      ready: 2,
      outdated: 1,
      failed: 0,
      problems: [{ machine: "old", reason: `ami-earlier -> ${awsOf(set).ami.id}` }],
    },
  ]);
});
