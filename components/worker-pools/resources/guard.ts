import { defineGuard, guardType } from "../../machine-api/resources/guard.ts";
import { CONFIG_PATH } from "../config/path.ts";

export const GUARD = guardType("WorkerPoolsGuard", "worker-pools/guard");

export default defineGuard(CONFIG_PATH);
