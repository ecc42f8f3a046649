// The annotation `shiftyard/undo`: what a rollback needs, from a write until the guest has survived it. Earlier values
// may be secret, and a VM's owner can write annotations, so it is encrypted and signed with a key from the state.
import { createCipheriv, createDecipheriv, randomBytes } from "node:crypto";
import type { Json, JsonObject } from "../../../platform/json.ts";
import type { KubeObject } from "../../../platform/kube/objects.ts";
import { type Annotations, UNDO_ANNOTATION } from "../../vm/annotations.ts";
import { hasRestartableStrategy, isRunning, missingSign, type Signs } from "../../vm/status.ts";
import { hasUnfinishedChange, restartMark } from "../one-vm/restarts.ts";
import { roomFor } from "../one-vm/room.ts";
import type { Failure, TriedChange } from "../outcomes.ts";
import { pack, unpack } from "../packing.ts";
import type { Reversible } from "./rollback-patch.ts";

const PREFIX = "1:";
const CIPHER = "aes-256-gcm";
const IV_BYTES = 12;
const TAG_BYTES = 16;
/** Leaves room for the record of changes. */
const SPARE_BYTES = 4200;

export interface Undo extends Reversible {
  /** The UID of the instance that ran before the write. */
  instance?: string | undefined;
  /** The signs of health, and the instance's spec, with which the guest last ran well. */
  signs: Signs;
  ranWith?: Json | undefined;
  /** The guest was down already at the last write, from an earlier one. */
  wasDown?: boolean;
  changes: TriedChange[];
  failed?: FailedGuest | undefined;
}

export interface FailedGuest {
  failure: Failure;
  /** Whether a rollout had restarted it. */
  restarted: boolean;
  /** The UID of the instance that failed. */
  instance?: string | undefined;
  /** It has booted with a persistent TPM or EFI that it did not have before. */
  gainedState: boolean;
}

export class UndoStore {
  readonly #key: Buffer;

  /** `key` is in base64. A stack that has none yet can read no annotation. */
  constructor(key = newUndoKey()) {
    this.#key = Buffer.from(key, "base64");
  }

  /** Undefined unless this stack wrote it, for this very VM. */
  read({ metadata }: KubeObject): Undo | undefined {
    const text = metadata.annotations?.[UNDO_ANNOTATION];
    if (!text?.startsWith(PREFIX)) return undefined;
    const bytes = Buffer.from(text.slice(PREFIX.length), "base64");
    try {
      const decipher = createDecipheriv(CIPHER, this.#key, bytes.subarray(0, IV_BYTES), {
        authTagLength: TAG_BYTES,
      });
      decipher.setAAD(Buffer.from(metadata.uid ?? "")).setAuthTag(bytes.subarray(-TAG_BYTES));
      const plain = Buffer.concat([decipher.update(bytes.subarray(IV_BYTES, -TAG_BYTES)), decipher.final()]);
      return unpack<Undo>(plain.toString("base64"));
    } catch {
      return undefined;
    }
  }

  /** The annotation, to go with `patch`. It is removed if the VM has no room for it. */
  annotation(vm: KubeObject, undo: Undo, patch: JsonObject = {}): Annotations {
    const iv = randomBytes(IV_BYTES);
    const cipher = createCipheriv(CIPHER, this.#key, iv).setAAD(Buffer.from(vm.metadata.uid ?? ""));
    const parts = [iv, cipher.update(pack(undo), "base64"), cipher.final(), cipher.getAuthTag()];
    const text = PREFIX + Buffer.concat(parts).toString("base64");
    const fits = text.length + SPARE_BYTES <= roomFor(UNDO_ANNOTATION, vm, patch);
    return { [UNDO_ANNOTATION]: fits ? text : null };
  }
}

export function newUndoKey(): string {
  return randomBytes(32).toString("base64");
}

/** Whether the guest has yet to survive that write. `instance` is the UID of the one that runs, if that is known. */
export function isOpen(undo: Undo, vm: KubeObject, instance = undo.instance): boolean {
  if (undo.failed) return isStillDown(undo, vm);
  return (
    hasUnfinishedChange(vm) || (restartMark(vm) !== undefined && isRunning(vm) && instance === undo.instance)
  );
}

/** Whether a guest that a change took down has yet to show the signs that it had. */
export function isStillDown({ failed, wasDown, signs }: Undo, vm: KubeObject): boolean {
  const wentDown = failed !== undefined || wasDown === true || hasUnfinishedChange(vm);
  return wentDown && hasRestartableStrategy(vm) && missingSign(vm, signs) !== undefined;
}
