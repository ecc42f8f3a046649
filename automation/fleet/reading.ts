// What the commands that only read have in common, with or without a stack.
import { resolve } from "node:path";
import { clusterSchema } from "../../components/platform/config/cluster-schema.ts";
import { parseConfig } from "../../components/platform/config/parse-config.ts";
import { ShiftyardError } from "../../components/platform/errors.ts";
import type { ClusterRef } from "../../components/platform/kube/kubeconfig.ts";
import { projectFile } from "../engine/project-file.ts";
import type { LoginOptions, ProjectOptions } from "../options.ts";

/** Undefined unless the options name a login. */
export function loginOf({ kubeconfig, context }: LoginOptions): ClusterRef | undefined {
  if (kubeconfig === undefined && context === undefined) return undefined;
  return parseConfig(clusterSchema, { kubeconfig, context }, "");
}

/** The cluster to read when no stack is named. In a project, leaving out the stack is more likely a slip. */
export function clusterWithoutStack({ cwd, ...options }: LoginOptions & ProjectOptions): ClusterRef {
  const login = loginOf(options);
  if (login) return login;
  if (cwd === undefined && !projectFile(resolve("."))) return {};
  throw new ShiftyardError(
    "Say what to read: a stack with --stack NAME, or a cluster alone with --kubeconfig FILE or --context NAME.",
  );
}

/** The work only reads, so it can be abandoned at any moment. */
export async function unlessStopped<T>(work: () => Promise<T>, signal: AbortSignal | undefined): Promise<T> {
  const { promise, resolve, reject } = Promise.withResolvers<T>();
  const stop = () => reject(new ShiftyardError("Stopped before it was done."));
  if (signal?.aborted) stop();
  else work().then(resolve, reject);
  signal?.addEventListener("abort", stop);
  return promise.finally(() => signal?.removeEventListener("abort", stop));
}
