export type { TemplateWatcherArgs } from "./config/args.ts";
export { TemplateWatcher } from "./template-watcher.ts";
