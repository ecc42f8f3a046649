/** This component's section of the config, which machine-api/ names in its messages. */
export const CONFIG_PATH = "workerPools";

export function poolPath(pool: string): string {
  return `${CONFIG_PATH}.pools.${pool}`;
}
