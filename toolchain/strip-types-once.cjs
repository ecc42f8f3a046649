// Node strips the types of each file anew in each process, which is a third of what a Pulumi run costs in
// a sandbox. Preloaded into those processes, this keeps the results in the toolchain's cache.
const { hash } = require("node:crypto");
const { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } = require("node:fs");
const { registerHooks, stripTypeScriptTypes } = require("node:module");
const { join } = require("node:path");

const folder = join(process.env.SHIFTYARD_CACHE, `stripped-${process.version}`);
mkdirSync(folder, { recursive: true });

registerHooks({
  load(url, context, nextLoad) {
    const loaded = nextLoad(url, context);
    if (loaded.format !== "module-typescript") return loaded;
    const file = join(folder, hash("sha256", loaded.source));
    if (!existsSync(file)) {
      writeFileSync(`${file}.${process.pid}`, stripTypeScriptTypes(String(loaded.source)));
      renameSync(`${file}.${process.pid}`, file);
    }
    return { format: "module", source: readFileSync(file) };
  },
});
