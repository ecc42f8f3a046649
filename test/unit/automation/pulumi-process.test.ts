import { expect, it } from "vitest";
import { redactCredentials } from "../../../automation/engine/pulumi-process.ts";

it("keeps a backend's password and signature out of errors", () => {
  expect(
    redactCredentials(
      'open "postgres://ops:p@ss@db.example.com/state" or azblob://state?sv=1&sig=abc failed',
    ),
  ).toBe('open "postgres://ops:***@db.example.com/state" or azblob://state?sv=1&sig=*** failed');
});
