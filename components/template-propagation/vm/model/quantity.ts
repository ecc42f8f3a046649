import type { Json } from "../../../platform/json.ts";

const SUFFIXES: Record<string, number> = {
  n: 1e-9,
  u: 1e-6,
  m: 1e-3,
  k: 1e3,
  M: 1e6,
  G: 1e9,
  T: 1e12,
  P: 1e15,
  E: 1e18,
  Ki: 2 ** 10,
  Mi: 2 ** 20,
  Gi: 2 ** 30,
  Ti: 2 ** 40,
  Pi: 2 ** 50,
  Ei: 2 ** 60,
};

/** The value of a Kubernetes quantity, such as `1.5Gi` or `500m`. Undefined if it is none. */
export function parseQuantity(value: Json | undefined): number | undefined {
  if (typeof value === "number") return value;
  if (typeof value !== "string" || value.length > 40) return undefined;
  const match = /^([+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?)([numkMGTPE]|[KMGTPE]i)?$/.exec(value);
  if (!match) return undefined;
  const amount = Number(match[1]) * (SUFFIXES[match[2] ?? ""] ?? 1);
  // Rounding removes the noise of binary fractions, so that 1100m equals 1.1. It is slow, and seldom needed.
  return Number.isInteger(amount) && Math.abs(amount) < 1e15 ? amount : Number(amount.toPrecision(15));
}

export function sameQuantity(a: Json | undefined, b: Json | undefined): boolean {
  const value = parseQuantity(a);
  return value !== undefined && value === parseQuantity(b);
}
