import { defineRollout, rolloutType } from "../../machine-api/resources/rollout.ts";

export const ROLLOUT = rolloutType("WorkerPoolsRollout", "worker-pools/rollout");

export default defineRollout();
