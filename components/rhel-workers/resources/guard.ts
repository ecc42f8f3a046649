import { defineGuard, guardType } from "../../machine-api/resources/guard.ts";
import { CONFIG_PATH } from "../config/path.ts";

export const GUARD = guardType("RhelWorkersGuard", "rhel-workers/guard");

export default defineGuard(CONFIG_PATH);
