/** A bound on work whose size a VM's owner controls. It counts steps, not time, so that every run agrees. */
export class Budget {
  #left: number;

  constructor(steps: number) {
    this.#left = steps;
  }

  get exhausted(): boolean {
    return this.#left < 0;
  }

  /** Whether the work may be done. */
  spend(steps: number): boolean {
    this.#left -= steps;
    return !this.exhausted;
  }
}
