// How much CPU and memory a guest has.
import type { JsonObject } from "../../../platform/json.ts";
import { DOMAIN } from "./model.ts";
import { parseQuantity } from "./quantity.ts";
import { getAt } from "./tree.ts";

/** The fields that say how much CPU and memory a guest has. */
export const SIZE_FIELDS =
  /^domain\.(cpu\.(sockets|cores|threads)|memory\.guest|resources\.(requests|limits)\.(cpu|memory))$/;

export function guestMemory(model: JsonObject): number {
  const resource = (kind: string) => quantityAt(model, "resources", kind, "memory");
  return quantityAt(model, "memory", "guest") ?? resource("requests") ?? resource("limits") ?? 0;
}

export function guestCpus(model: JsonObject): number {
  const topology = ["sockets", "cores", "threads"].map((field) => quantityAt(model, "cpu", field));
  if (topology.some(Boolean)) return topology.reduce<number>((product, factor) => product * (factor || 1), 1);
  const resource = (kind: string) => quantityAt(model, "resources", kind, "cpu");
  return Math.ceil(resource("limits") ?? resource("requests") ?? 1);
}

function quantityAt(model: JsonObject, ...path: string[]): number | undefined {
  return parseQuantity(getAt(model, [...DOMAIN, ...path]));
}
