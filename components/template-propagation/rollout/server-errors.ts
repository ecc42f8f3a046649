// This many server errors in a row point to a namespace, not to a VM, and this many namespaces to the cluster.
const LIMIT = 16;

/** Tells from the answers to writes where it is no use trying further. Each failed write takes seconds of retries. */
export class ServerErrors {
  readonly #inRowByNamespace = new Map<string, number>();
  /** The namespaces that have had a server error since the last other answer. */
  readonly #failing = new Set<string>();
  readonly #abandoned = new Set<string>();
  #isClusterDown = false;

  /** `status` is the HTTP status, or 0 for no answer. */
  count(status: number, namespace = ""): void {
    const isServerError = status >= 500 || status === 429;
    const inRow = isServerError ? (this.#inRowByNamespace.get(namespace) ?? 0) + 1 : 0;
    this.#inRowByNamespace.set(namespace, inRow);
    if (inRow >= LIMIT) this.#abandoned.add(namespace);
    if (isServerError) this.#failing.add(namespace);
    else this.#failing.clear();
    this.#isClusterDown ||= status === 0 || status === 401 || this.#failing.size >= LIMIT;
  }

  /** Why no further VM is to be tried, in this namespace or, with none, anywhere. */
  whyStopped(namespace = ""): string | undefined {
    if (this.#isClusterDown) return "the cluster takes no writes";
    return this.#abandoned.has(namespace) ? `the server fails every write in ${namespace}` : undefined;
  }
}
