import * as pulumi from "@pulumi/pulumi";
import { expect, it } from "vitest";
import { orUnknown } from "../../../components/platform/pulumi/component.ts";
import { withoutUnknown } from "../../../components/platform/pulumi/unknown-args.ts";

it("leaves out only the args that are both unknown and dispensable", async () => {
  const unknown = orUnknown(undefined);
  const known = pulumi.output({ team: "web" });
  const given = { a: { tags: { id: unknown }, count: unknown }, b: { tags: known }, c: { tags: undefined } };
  const { args, omitted } = await withoutUnknown(given, /^\w+\.tags$/);
  expect(omitted).toEqual(["a.tags"]);
  expect(Object.keys(args.a)).toEqual(["count"]);
  expect(args.a.count === unknown && args.b.tags === known).toBe(true);
});
