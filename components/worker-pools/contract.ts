// What the `shiftyard` command may use of this component. It needs no Pulumi.
export { findAdoptions } from "./import.ts";
export { readWorkers } from "./status.ts";
