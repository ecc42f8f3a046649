import { whyNoHypervisor } from "../../sandbox/hypervisor/hypervisor.ts";
import { hasShared } from "./shared.ts";

const NO_SHARED = "Those that read other projects' files need them in ../shared, beside the checkout.";

/** Ends a run with one line that counts the tests which this machine cannot run, and says why. */
export default class SkipsReporter {
  onInit(vitest) {
    this.vitest = vitest;
  }

  async onTestRunEnd(modules) {
    // A name filter skips tests too.
    if (this.vitest.getGlobalTestNamePattern()) return;
    const skipped = modules.flatMap((module) => [...module.children.allTests("skipped")]);
    if (skipped.length === 0) return;
    const notes = skipped.map((test) => test.result().note);
    const reasons = new Set([!hasShared && NO_SHARED, await whyNoHypervisor(), ...notes].filter(Boolean));
    this.vitest.logger.log(`Skipped tests: ${skipped.length}. ${[...reasons].join(" ")}`);
  }
}
