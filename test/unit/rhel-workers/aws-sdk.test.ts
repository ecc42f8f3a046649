import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { checkAwsSdk } from "../../../components/rhel-workers/resources/aws-sdk.ts";
import { useSite } from "../../support/site.ts";

const site = useSite();

function checkWith(version) {
  const project = site.folder("project");
  if (version) {
    mkdirSync(join(project, "node_modules/@pulumi/aws"), { recursive: true });
    writeFileSync(join(project, "node_modules/@pulumi/aws/package.json"), JSON.stringify({ version }));
  }
  return () => checkAwsSdk(join(project, "index.js"), "rhelWorkers.ami", "ami.id");
}

it("says what to install when the project has no AWS SDK", () => {
  expect(checkWith(undefined)).toThrow(
    "rhelWorkers.ami needs the package @pulumi/aws 7 or later, and it is not installed. Run `npm install @pulumi/aws@7` in your project, or give ami.id instead.",
  );
});

it("refuses an SDK that would ignore the region, and takes later ones", () => {
  expect(checkWith("6.83.0")).toThrow("this project has 6.83.0");
  expect(checkWith("7.0.0")).not.toThrow();
  expect(checkWith("10.1.0")).not.toThrow();
});
