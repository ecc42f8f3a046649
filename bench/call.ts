// `node call.ts NAME OPTIONS`: calls a function of `shiftyard/automation`, and prints how many seconds that took.
import { createRequire } from "node:module";

// A checkout's modules then load as quickly as the package's.
createRequire(import.meta.url)("../runtime.cjs");
const { exitCode, explain, plan, status } = await import("../automation/index.ts");

const [name, options = ""] = process.argv.slice(2);
const called = { explain, plan, status }[name as "explain" | "plan" | "status"];
const began = performance.now();
const report = await called(JSON.parse(options) as never);
console.log((performance.now() - began) / 1000);
if (report.command !== "explain" && exitCode(report) === 1) throw new Error(JSON.stringify(report));
if (report.command !== "explain" && exitCode(report) === 1) throw new Error(JSON.stringify(report));
if (report.command !== "explain" && exitCode(report) === 1) throw new Error(JSON.stringify(report));
if (report.command !== "explain" && exitCode(report) === 1) throw new Error(JSON.stringify(report));
