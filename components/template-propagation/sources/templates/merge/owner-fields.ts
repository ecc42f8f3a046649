// Fields that a VM's owner set before the Template came to say the same. From then on the base cannot tell
// them from the Template's own, so an annotation lists them.
import { canonical, digest, isObject, type Json } from "../../../../platform/json.ts";
import { deviceAt, pathLabel } from "../../../vm/model/model.ts";
import { asJson, type Path } from "../../../vm/model/tree.ts";

const ADDED = "added";

/** By path, `added` or the digest of the Template's value that the owner replaced. */
export class OwnerFields {
  readonly #stored: ReadonlyMap<string, Json>;
  readonly #next: Map<string, Json>;

  /** The owner can write the annotation, so anything else in it counts as nothing. */
  constructor(annotation?: string) {
    const json = annotation === undefined ? {} : asJson(annotation);
    this.#stored = new Map(
      Object.entries(isObject(json) ? json : {}).filter(([, how]) => typeof how === "string"),
    );
    this.#next = new Map(this.#stored);
  }

  /** The annotation's next text. Undefined if there is nothing to list. */
  get annotation(): string | undefined {
    return this.#next.size > 0 ? canonical(Object.fromEntries(this.#next)) : undefined;
  }

  isAdded(path: Path): boolean {
    return this.#get(path) === ADDED;
  }

  /** Whether the Template drops a value that the owner had first, or returns to the one that it replaced. */
  wouldUndo(path: Path, desired: Json | undefined): boolean {
    const how = this.#get(path);
    return how !== undefined && (desired === undefined || how === digest(desired));
  }

  hasAnyIn(path: Path, value: Json | undefined): boolean {
    return isObject(value) && this.#keysIn(path).length > 0;
  }

  add(path: Path, replaced: Json | undefined): void {
    // A device is listed by its volume or network, which says whose it is.
    if (keyOf(path) === pathLabel(path))
      this.#next.set(keyOf(path), replaced === undefined ? ADDED : digest(replaced));
  }

  /** Takes a field off the list, with all that is in its value. */
  remove(path: Path, value: Json | undefined): void {
    if (this.#stored.size === 0) return;
    for (const key of [keyOf(path), ...(isObject(value) ? this.#keysIn(path) : [])]) this.#next.delete(key);
  }

  #get(path: Path): Json | undefined {
    return this.#stored.size > 0 ? this.#stored.get(keyOf(path)) : undefined;
  }

  #keysIn(path: Path): string[] {
    if (this.#stored.size === 0) return [];
    const prefix = `${pathLabel(path)}.`;
    return [...this.#stored.keys()].filter((key) => key.startsWith(prefix));
  }
}

function keyOf(path: Path): string {
  const device = deviceAt(path);
  return pathLabel(device?.below.length === 0 ? [...device.family.sources, device.key] : path);
}
