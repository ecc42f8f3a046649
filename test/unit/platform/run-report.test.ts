import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it, vi } from "vitest";
import {
  PERMIT_VARIABLE,
  publishDeletions,
  refuseIfUnseen,
} from "../../../components/platform/run-report.ts";
import { useSite } from "../../support/site.ts";

const site = useSite();
const node = (name) => ({ action: "delete", kind: "Node", name, from: "infra" });

function permit(...reports) {
  const file = join(site.dir, "permit.json");
  writeFileSync(file, JSON.stringify(reports));
  vi.stubEnv(PERMIT_VARIABLE, file);
}

it("lets a run without a permit do anything", () => {
  expect(() => publishDeletions("pools", [node("a")])).not.toThrow();
  expect(() => refuseIfUnseen("pools", ["shrink infra"])).not.toThrow();
});

it("lets a component destroy only what its own preview published", () => {
  permit({ component: "Deletions", urn: "pools", deletions: [node("a"), node("b")] });
  expect(() => publishDeletions("pools", [node("a")])).not.toThrow();
  expect(() => refuseIfUnseen("pools", ["shrink infra"])).not.toThrow();
  expect(() => publishDeletions("pools", [node("a"), node("c")])).toThrow(
    "before it could:\n  delete Node c (from infra)\nIts plan did not show that.",
  );
  expect(() => publishDeletions("other", [node("a")])).toThrow("delete Node a");
});

it("permits no deletion and no lower count in a component that the preview could not see into", () => {
  permit({ component: "Unseen", urn: "pools" });
  expect(() => publishDeletions("pools", [node("a")])).toThrow("were not known yet");
  expect(() => refuseIfUnseen("pools", ["shrink infra"])).toThrow("shrink infra");
  expect(() => refuseIfUnseen("pools", [])).not.toThrow();
  expect(() => refuseIfUnseen("other", ["shrink infra"])).not.toThrow();
});
