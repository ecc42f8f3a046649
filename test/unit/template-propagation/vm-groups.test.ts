import { expect, test } from "vitest";
import { NO_IMPACT } from "../../../components/template-propagation/decide/impact.ts";
import { VmGroups } from "../../../components/template-propagation/plan/fleet/vm-groups.ts";
import { NO_RESTART } from "../../../components/template-propagation/plan/one-vm/restarts.ts";

const vmThatIs = (printableStatus) => ({
  metadata: { namespace: "shop", name: "db" },
  status: { printableStatus },
});

test.each(["Running", "Stopped"])(
  "a VM that is %s when its dry run is refused loses its restart",
  (state) => {
    const groups = new VmGroups();
    const plan = {
      action: "update",
      patch: { spec: {} },
      changes: [],
      blockedBy: [],
      warnings: [],
      impact: NO_IMPACT,
      restart: { ...NO_RESTART, planned: true, due: true },
    };
    const restarted = () => groups.withGuest(({ restart }) => restart.planned);
    groups.add(vmThatIs("Running"), plan);
    expect([restarted(), groups.turns.length, groups.counts.runningSpecsToUpdate]).toEqual([
      ["shop/db"],
      1,
      1,
    ]);

    const blockedBy = [{ kind: "serverRefuses", detail: "no" }];
    groups.add(vmThatIs(state), { ...plan, action: "none", blockedBy });
    expect([restarted(), groups.turns.length, groups.counts.runningSpecsToUpdate]).toEqual([[], 0, 0]);
  },
);
