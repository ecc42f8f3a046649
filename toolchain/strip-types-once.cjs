// Preloaded into a sandbox's processes. It extends the checkout's cache of stripped sources to every other file of
// TypeScript, such as a test's own program, so that no process has to start Node's stripper.
const { registerHooks } = require("node:module");
const { stripped } = require("../components/platform/load-source.cjs");

registerHooks({
  load(url, context, nextLoad) {
    const loaded = nextLoad(url, context);
    if (loaded.format !== "module-typescript") return loaded;
    return { format: "module", source: stripped(String(loaded.source)) };
  },
});
