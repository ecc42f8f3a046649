import { BaseSequencer } from "vitest/node";

/** So many scenario files start between two lifecycles. */
const GAP = 3;

const isLifecycle = ({ moduleId }) => moduleId.includes("/test/e2e/");

/**
 * A lifecycle through the engine keeps a core busy, while scenarios often wait. Vitest would start all the lifecycles
 * together, as the longest files. Spread among the scenarios, they fill those waits.
 */
export default class Sequencer extends BaseSequencer {
  async sort(files) {
    const sorted = await super.sort(files);
    const first = sorted.findIndex(({ project }) => project.name === "servers");
    const lifecycles = sorted.filter((file) => file.project.name === "servers" && isLifecycle(file));
    const order = sorted.filter((file) => !lifecycles.includes(file));
    for (const [index, file] of lifecycles.entries()) order.splice(first + index * (GAP + 1), 0, file);
    return order;
  }
}
