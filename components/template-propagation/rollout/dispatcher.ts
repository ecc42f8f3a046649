// Gives out the turns of all of a component's rollouts, one canary or batch at a time.
import pLimit from "p-limit";
import { cancelled } from "../../platform/pulumi/stopping.ts";
import type { RolloutSettings } from "../config/resolve.ts";
import { type Batch, Batches, restartedIn, type Turn, whyWaiting } from "../plan/order/batches.ts";
import type { Peers } from "../plan/order/peers.ts";
import type { Reason } from "../vm/reasons/reasons.ts";

/** None of its functions throws. */
export interface QueuedTurn extends Turn {
  /** Whether it can no longer disturb a guest, as after the window's end, and so needs no place in a batch. */
  isOver(): boolean;
  /** Gives the ids of the changes that the guest has survived. */
  take(isCanary: boolean): Promise<string[]>;
  /** It is not taken in this run. */
  wait(reason: Reason): void;
  fail(error: unknown): void;
  report(line: string): void;
  /** For a line that the next one outdates. */
  progress(line: string): void;
}

const PROGRESS_EVERY_MS = 10_000;

export class Dispatcher {
  readonly #settings: RolloutSettings;
  readonly #peers: Peers;
  readonly #batches: Batches<QueuedTurn>;
  /** The turns that are queued or under way. */
  readonly #open = new Set<QueuedTurn>();
  #canary: QueuedTurn | undefined;
  #batchCount = 0;
  #taken = 0;
  #isRunning = false;
  #progress = Promise.withResolvers<void>();

  constructor(settings: RolloutSettings, peers: Peers) {
    this.#settings = settings;
    this.#peers = peers;
    this.#batches = new Batches(settings);
  }

  /** `tested` resolves once none of these turns is a canary any more, and `done` once all are over. */
  submit(turns: readonly QueuedTurn[]): { tested: Promise<void>; done: Promise<void> } {
    this.#batches.add(turns);
    for (const turn of turns) this.#open.add(turn);
    const isTesting = (turn: QueuedTurn) => turn === this.#canary || this.#batches.needsCanary(turn);
    const until = async (isPending: (turn: QueuedTurn) => boolean) => {
      while (turns.some((turn) => this.#open.has(turn) && isPending(turn))) await this.#progress.promise;
    };
    if (!this.#isRunning) void this.#run();
    return { tested: until(isTesting), done: until(() => true) };
  }

  untested(ids: readonly string[]): string[] {
    return this.#batches.untested(ids);
  }

  async #run(): Promise<void> {
    this.#isRunning = true;
    while (this.#batches.queue.length > 0) {
      const over = this.#batches.queue.filter((turn) => turn.isOver());
      this.#batches.remove(over);
      await pLimit(this.#settings.concurrency).map(over, (turn) => turn.take(false));
      this.#close(over);
      const batch = await this.#choose().catch((error: unknown) => this.#dropAll((turn) => turn.fail(error)));
      if (batch) await this.#take(batch);
    }
    this.#isRunning = false;
  }

  /** The next batch, by the health that its peers have now. If there is none, all that is queued waits. */
  async #choose(): Promise<Batch<QueuedTurn> | undefined> {
    for (const fresh = new Set<string>(); ;) {
      const { queue } = this.#batches;
      const batch = this.#batches.next(this.#peers);
      const wanted = [
        ...this.#peers.unread(restartedIn(queue)),
        ...this.#peers.deciding(restartedIn(batch?.turns ?? queue)),
      ];
      const stale = new Set(wanted.filter((namespace) => !fresh.has(namespace)));
      if (stale.size === 0)
        return (
          batch ?? this.#dropAll((turn) => turn.wait(whyWaiting(turn, this.#peers) ?? { kind: "noCanary" }))
        );
      await pLimit(this.#settings.concurrency).map(stale, (namespace) => this.#peers.read(namespace));
      for (const namespace of stale) fresh.add(namespace);
    }
  }

  async #take({ turns, isCanary }: Batch<QueuedTurn>): Promise<void> {
    this.#batches.remove(turns);
    const [first] = turns;
    const names = turns.map(({ vm }) => vm).join(", ");
    if (isCanary) this.#canary = first;
    else this.#batchCount++;
    const total = this.#batchCount + Math.ceil(this.#batches.queue.length / this.#settings.batchSize);
    const stage = isCanary ? "canary" : `batch ${this.#batchCount} of ${total}`;
    const done = () =>
      `${this.#taken} of ${this.#taken + this.#batches.queue.length + underWay.size} running VMs done`;
    const underWay = new Set(turns.map(({ vm }) => vm));
    first?.progress(`${stage}: ${names} (${done()})`);
    const ticker = setInterval(
      () => first?.progress(`${stage}: waiting for ${[...underWay].join(", ")} (${done()})`),
      PROGRESS_EVERY_MS,
    );
    const take = async (turn: QueuedTurn) => {
      const ids = await turn.take(isCanary);
      underWay.delete(turn.vm);
      this.#taken++;
      return ids;
    };
    const announce = () => first?.report(`cancelled: no further VM is begun. Still finishing ${names}`);
    cancelled.addEventListener("abort", announce);
    for (const ids of await Promise.all(turns.map(take))) this.#batches.survived(ids);
    clearInterval(ticker);
    cancelled.removeEventListener("abort", announce);
    this.#close(turns);
  }

  #dropAll(tell: (turn: QueuedTurn) => void): undefined {
    const { queue } = this.#batches;
    this.#batches.remove(queue);
    queue.forEach(tell);
    this.#close(queue);
  }

  #close(turns: readonly QueuedTurn[]): void {
    for (const turn of turns) this.#open.delete(turn);
    this.#progress.resolve();
    this.#progress = Promise.withResolvers();
  }
}
