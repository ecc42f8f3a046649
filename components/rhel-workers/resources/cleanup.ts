import { cleanupType, defineCleanup } from "../../machine-api/resources/cleanup.ts";
import { CONFIG_PATH } from "../config/path.ts";

export const CLEANUP = cleanupType("RhelWorkersCleanup", "rhel-workers/cleanup");

export default defineCleanup(CONFIG_PATH);
