// What LibvirtCluster uses to run the bootstrap VM as one of its own steps.
export { type Installation, INSTALLATION_PATHS, installationFrom } from "./plan/installation.ts";
export { unresolvedWarning } from "./readiness/internal-api.ts";
export { type ReadyInput, type ReadyResult, waitForStage } from "./readiness/probe.ts";
export { guestSshTarget } from "./readiness/ssh-target.ts";
export { API_PORT, MACHINE_CONFIG_PORT } from "./readiness/stages.ts";
