// What contract.ts loads on demand, since these bring the whole merge with them.
export { explainVm } from "./explain.ts";
export { explainWithoutStack, firstLook } from "./first-look.ts";
export { readStatus } from "./status.ts";
export { planWhatIf } from "./what-if.ts";
