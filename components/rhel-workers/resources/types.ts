import type { CloneTypes } from "../../machine-api/resources/declare-clones.ts";
import { CLEANUP } from "./cleanup.ts";
import { GUARD } from "./guard.ts";
import { REMOVAL } from "./removal.ts";

export const TYPES: CloneTypes = { cleanup: CLEANUP, guard: GUARD, removal: REMOVAL };
