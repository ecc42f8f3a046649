import { randomUUID } from "node:crypto";
import type { dynamic } from "@pulumi/pulumi";
import { describeError, ShiftyardError } from "../errors.ts";
import { refuseNewerFormat } from "../format-version.ts";
import { sameJson } from "../json.ts";
import { hostError, UNKNOWN_VALUE } from "./sdk-internals.ts";
import { engineArguments, followEngine } from "./stopping.ts";

/** The version of what a dynamic resource stores. Each of its `migrations` raises that by one. */
export const STATE_FORMAT = 1;

/** Whether a value holds, at any depth, an input that preview does not know yet. */
export function hasUnknown(value: unknown): boolean {
  return JSON.stringify(value ?? null).includes(UNKNOWN_VALUE);
}

type Awaitable<T> = T | Promise<T>;

/** A dynamic resource's logic. `Inputs` is what `check` makes of the `Given` props of the program. */
export interface Lifecycle<Given, Inputs, Outputs> {
  /** Each turns the stored inputs or outputs of one format into those of the next. Only ever add to the end. */
  migrations?: ((stored: object) => object)[];
  /** Runs in preview too, and again with no old inputs before a replacement. */
  check(given: Given, old: Inputs | undefined): Awaitable<Inputs>;
  diff(old: Outputs, inputs: Inputs): Awaitable<dynamic.DiffResult>;
  create(inputs: Inputs): Awaitable<{ id: string; outputs: Outputs }>;
  update?(id: string, old: Outputs, inputs: Inputs): Awaitable<Outputs>;
  /** Undefined means that the thing is gone. */
  read?(id: string, old: Outputs): Awaitable<Outputs | undefined>;
  /** Whether `inputs` declare the same real thing that `old` stands for. This picks `delete`'s `successor`. */
  succeeds?(inputs: Inputs, old: Outputs, id: string): boolean;
  /**
   * `successor` is given if the program still declares the thing, as under `up --replace`: the resource goes, and
   * another takes its place. It is undefined for `destroy` and for a resource that has left the program,
   * and also if Pulumi's dynamic provider is replaced: see `refuseIfProviderIsReplaced`.
   */
  delete?(id: string, old: Outputs, successor: Inputs | undefined): Awaitable<void>;
}

type Props = Record<string, unknown>;

/** Whether the engine has shown this process any resource of the program. */
let hasChecked = false;

/**
 * If `--replace` names Pulumi's dynamic provider, a new process checks the program's resources while this one deletes
 * the old ones, so a replacement looks like a `destroy`. Call this in a `delete` that must tell them apart. Its
 * resource needs `deleteBeforeReplace`, or the refused deletion would stay pending, and run in the next `up`.
 */
export function refuseIfProviderIsReplaced(): void {
  if (hasChecked || !engineArguments().some((argument) => /^--(target-)?replace(=|$)/.test(argument))) return;
  throw new ShiftyardError(
    "This run replaces Pulumi's provider `pulumi:providers:pulumi-nodejs::default` too, so Shiftyard cannot tell a replacement from a `destroy`, and deletes nothing. Run one plain `pulumi up`, and then give --replace only the resources that you mean.",
  );
}

/** Fits a lifecycle to Pulumi's provider host: the format number, plain JSON, and errors without traces. */
export function defineProvider<Given, Inputs, Outputs>(
  lifecycle: Lifecycle<Given, Inputs, Outputs>,
): dynamic.ResourceProvider<Props, Props> {
  // The engine does not tell `delete` why it is called. But one process serves one run, in which a replacement is
  // checked before the old resource is deleted, and `destroy` checks nothing.
  const declared: Inputs[] = [];
  const { open, store } = storedFormat(lifecycle.migrations ?? []);

  return {
    // Only Pulumi's host calls this, so a process that merely imports a provider is left alone.
    configure: async () => followEngine(),
    async check(olds, news) {
      hasChecked = true;
      // See `redeclared`, which only a preview calls.
      if (news.__asStored) return { inputs: news };
      try {
        const old = "__format" in olds ? open<Inputs>(olds) : undefined;
        const inputs = await lifecycle.check(open<Given>(news), old);
        if (lifecycle.succeeds) declared.push(inputs);
        return { inputs: store(inputs, news) };
      } catch (error) {
        return { failures: [{ property: "", reason: describeError(error) }] };
      }
    },
    diff: (_id, olds, news) =>
      reporting("diff", () =>
        news.__asStored ? { changes: false } : lifecycle.diff(open(olds), open(news)),
      ),
    create: (news) =>
      reporting("create", async () => {
        const { id, outputs } = await lifecycle.create(open(news));
        return { id, outs: store(outputs, news) };
      }),
    update: (id, olds, news) =>
      reporting("update", async () => ({
        outs: store(lifecycle.update ? await lifecycle.update(id, open(olds), open(news)) : open(olds), news),
      })),
    read: (id, olds = {}) =>
      reporting("refresh", async () => {
        const old = open<Outputs>(olds);
        const outputs = lifecycle.read ? await lifecycle.read(id, old) : old;
        // The engine knows a secret only by its key, so a refresh must not move values to those of a newer format.
        return outputs === undefined
          ? { id: "" }
          : { id, props: plainJson({ ...olds, ...changedKeys(old, outputs) }) };
      }),
    delete: (id, olds) =>
      reporting("delete", () => {
        const old = open<Outputs>(olds);
        const successor = declared.findLast((inputs) => lifecycle.succeeds?.(inputs, old, id));
        return lifecycle.delete?.(id, old, successor);
      }),
  };
}

/** The lifecycle of a resource whose inputs are its state. Spread it, and add a `read` or `delete` that acts. */
export function storeOnly<State>(id: (state: State) => string): Lifecycle<State, State, State> {
  return {
    check: (given) => given,
    diff: (old, inputs) => ({ changes: !sameJson(old, inputs) }),
    create: (inputs) => ({ id: id(inputs), outputs: inputs }),
    update: (_id, _old, inputs) => inputs,
  };
}

/**
 * A resource that only remembers. A program cannot read its own state, but what `check` returns reaches it,
 * in preview too. `fold` must give the same result when run again, and may refuse with a ShiftyardError.
 */
export function defineMemory<Offered, Kept>(
  fold: (kept: Kept | undefined, offered: Offered) => Awaitable<Kept>,
): dynamic.ResourceProvider<Props, Props> {
  // `secrets` is only for the engine to compare with a saved plan (see `remember`), and is never a change.
  type Fingerprinted = { secrets?: string | undefined };
  return defineProvider<{ offered: Offered } & Fingerprinted, { kept: Kept } & Fingerprinted, { kept: Kept }>(
    {
      check: async ({ offered, secrets }, old) => ({ kept: await fold(old?.kept, offered), secrets }),
      diff: (old, { kept }) => ({ changes: !sameJson(old.kept, kept) }),
      create: ({ kept }) => ({ id: randomUUID(), outputs: { kept } }),
      update: (_id, _old, { kept }) => ({ kept }),
    },
  );
}

/** A line for the user while a provider works. */
export function progress(line: string): void {
  process.stdout.write(`${line}\n`);
}

function storedFormat(migrations: readonly ((stored: object) => object)[]) {
  const format = STATE_FORMAT + migrations.length;
  return {
    // What the program gives has no format, and needs no migration.
    open: <T>({ __provider, __format = format, ...rest }: Props): T => {
      refuseNewerFormat("This stack's state", __format, format);
      const pending = migrations.slice(Number(__format) - STATE_FORMAT);
      return pending.reduce<object>((stored, migrate) => migrate(stored), rest) as T;
    },
    // The host needs `__provider` to run a later delete.
    store: (value: unknown, { __provider }: Props): Props =>
      plainJson({ ...(value as Props), __provider, __format: format }),
  };
}

// The host fails on `undefined`, after the work is done.
function plainJson(props: Props): Props {
  return JSON.parse(JSON.stringify(props)) as Props;
}

function changedKeys(before: unknown, after: unknown): Props {
  const old = before as Props;
  const now = after as Props;
  const keys = Object.keys({ ...old, ...now }).filter((key) => !sameJson(old[key], now[key]));
  return Object.fromEntries(keys.map((key) => [key, now[key]]));
}

async function reporting<T>(step: string, work: () => Awaitable<T>): Promise<T> {
  try {
    return await work();
  } catch (error) {
    throw hostError(step, describeError(error));
  }
}
