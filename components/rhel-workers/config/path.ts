/** This component's section of the config, which machine-api/ names in its messages. */
export const CONFIG_PATH = "rhelWorkers";
