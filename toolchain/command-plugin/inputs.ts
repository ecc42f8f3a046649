import * as pulumi from "@pulumi/pulumi";
import { isObject } from "../../components/platform/json.ts";
import type { SshEndpoint } from "../../components/platform/ssh/connection.ts";

/** Inputs as the engine sends them, with secrets still wrapped. */
export type Props = Record<string, unknown>;

export interface Endpoint extends SshEndpoint {
  perDialTimeout: number;
}

export interface Inputs {
  create?: string;
  update?: string;
  delete?: string;
  stdin?: string;
  logging?: "stdout" | "stderr" | "stdoutAndStderr" | "none";
  addPreviousOutputInEnv?: boolean;
  interpreter?: string[];
  dir?: string;
  environment?: Record<string, string>;
  connection?: Endpoint & { proxy?: Endpoint };
}

const COMMON = ["create", "update", "delete", "stdin", "logging", "triggers", "addPreviousOutputInEnv"];
const IMPLEMENTED: Record<string, string[]> = {
  "command:local:Command": [...COMMON, "interpreter", "dir", "environment"],
  "command:remote:Command": [...COMMON, "connection"],
};
const ENDPOINT = ["host", "port", "user", "privateKey", "hostKey", "dialErrorLimit", "perDialTimeout"];

/** A value with its secrets unwrapped, at any depth. */
export function reveal(value: unknown): unknown {
  if (pulumi.runtime.isRpcSecret(value)) return reveal(pulumi.runtime.unwrapRpcSecret(value));
  if (Array.isArray(value)) return value.map(reveal);
  if (!isObject(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, part]) => [key, reveal(part)]));
}

/** What the stand-in does not implement is refused, so that nothing passes here by being ignored. */
export function unsupportedInputs(urn: string, props: Props): pulumi.provider.CheckFailure[] {
  const type = urn.split("::")[2]?.split("$").at(-1) ?? "";
  const { connection } = reveal(props) as Inputs;
  const beyond = (value: unknown, known: string[], prefix: string) =>
    Object.keys(isObject(value) ? value : {}).flatMap((key) => (known.includes(key) ? [] : [prefix + key]));
  const implemented = IMPLEMENTED[type];
  const unsupported = implemented
    ? [
        ...beyond(props, implemented, ""),
        ...beyond(connection, [...ENDPOINT, "proxy"], "connection."),
        ...beyond(connection?.proxy, ENDPOINT, "connection.proxy."),
      ]
    : [type];
  return unsupported.map((name) => ({
    property: "",
    reason: `The stand-in Command plugin does not implement ${name}.`,
  }));
}
