import { defineRemoval, removalType } from "../../machine-api/resources/removal.ts";
import { CONFIG_PATH } from "../config/path.ts";

export const REMOVAL = removalType("RhelWorkersRemoval", "rhel-workers/removal");

export default defineRemoval(CONFIG_PATH);
