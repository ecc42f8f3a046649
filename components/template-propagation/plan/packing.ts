import { deflateRawSync, inflateRawSync } from "node:zlib";

/** Bulky data as one short string. The engine is much quicker with that than with a large tree. */
export function pack(value: unknown): string {
  return deflateRawSync(JSON.stringify(value)).toString("base64");
}

export function unpack<T>(packed: string): T {
  return JSON.parse(inflateRawSync(Buffer.from(packed, "base64")).toString()) as T;
}
