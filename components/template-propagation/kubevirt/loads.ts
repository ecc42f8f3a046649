// Planning one VM is pure and synchronous, and still reads only what it needs: it is run again once that has come.
import { getOrMake } from "../../platform/collections.ts";

/** A value that has come, or is on its way. */
export interface Load<T> {
  value?: T;
  arrival?: Promise<unknown> | undefined;
}

export class Loads {
  /** What the work under way has asked for in vain. */
  #awaited: Promise<unknown>[] = [];

  /** Runs `work` until all that it asks for has come. */
  async run<T>(work: () => T): Promise<T> {
    for (;;) {
      this.#awaited = [];
      const result = work();
      if (this.#awaited.length === 0) return result;
      await Promise.all(this.#awaited);
    }
  }

  /** For the work of `run`. Undefined until the value has come. */
  get<T>(cache: Map<string, Load<T>>, key: string, read: () => Promise<T>): T | undefined {
    const { value, arrival } = getOrMake(cache, key, () => {
      const load: Load<T> = {};
      load.arrival = read().then((value) => Object.assign(load, { value, arrival: undefined }));
      return load;
    });
    if (arrival) this.#awaited.push(arrival);
    return value;
  }
}
