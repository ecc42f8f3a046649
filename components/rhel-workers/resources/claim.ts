import { claimType, defineClaim } from "../../machine-api/resources/claim.ts";
import { CONFIG_PATH } from "../config/path.ts";

export const CLAIM = claimType("RhelWorkersClaim", "rhel-workers/claim");

export default defineClaim(CONFIG_PATH);
