// The first result needs no Pulumi, so on a new machine that is installed while the demo begins.
import { join } from "node:path";
import { CHECKOUT, run, say } from "../../toolchain/cache.ts";
import { showingStatus } from "../../toolchain/progress.ts";
import type { Site } from "../site.ts";
import type { Transcript } from "./transcript.ts";

export class PulumiInstall {
  readonly #done: Promise<unknown>;
  #isUnderWay = false;

  constructor(site: Site, transcript: Transcript) {
    // The toolchain prints nothing if it has nothing to install.
    const onErrorLine = (line: string) => {
      if (!this.#isUnderWay) say("installing Pulumi meanwhile");
      this.#isUnderWay = true;
      transcript.raw(`${line}\n`);
    };
    const install = run(join(CHECKOUT, "toolchain/run"), ["true"], { signal: site.signal, onErrorLine });
    this.#done = site.starting(install).finally(() => (this.#isUnderWay = false));
    // `wait` reports a failure.
    this.#done.catch(() => undefined);
  }

  async wait(): Promise<void> {
    if (this.#isUnderWay) say("waiting for Pulumi, which takes a minute or two if it has to be compiled");
    await showingStatus(() => "installing Pulumi", this.#done);
  }
}
