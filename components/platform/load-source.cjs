// Makes a checkout's TypeScript load as quickly as a build. Node 22 strips each file's types anew in every process,
// and a Pulumi run has two. This keeps the results, each under the hash of its source.
const { hash } = require("node:crypto");
const { mkdirSync, readFileSync, renameSync, writeFileSync } = require("node:fs");
const { registerHooks, stripTypeScriptTypes } = require("node:module");
const { join } = require("node:path");
const { pathToFileURL, URL } = require("node:url");

const CHECKOUT = join(__dirname, "../../");
const CACHE = join(CHECKOUT, "node_modules/.cache", `stripped-${process.version}`);
const FOLDERS = ["components/", "automation/"].map((folder) => pathToFileURL(CHECKOUT + folder).href);

const isSource = (url) => url.endsWith(".ts") && FOLDERS.some((folder) => url.startsWith(folder));

const hooks = {
  // Node would search the folders for links and for package.json at each of some 2,000 imports.
  resolve(specifier, context, nextResolve) {
    const { parentURL = "" } = context;
    const url = specifier.startsWith(".") && isSource(parentURL) ? new URL(specifier, parentURL).href : "";
    return isSource(url) ? { url, shortCircuit: true } : nextResolve(specifier, context);
  },
  load(url, context, nextLoad) {
    if (!isSource(url)) return nextLoad(url, context);
    const { source } = nextLoad(url, { ...context, format: "module" });
    return { format: "module", source: stripped(String(source)) };
  },
};

// In earlier releases of Node 22, any hook breaks the import of CommonJS packages, such as @pulumi/kubernetes.
const release = process.versions.node;
if (release.startsWith("22.") && release.localeCompare("22.22.3", "en", { numeric: true }) >= 0)
  registerHooks(hooks);

module.exports = { stripped };

function stripped(source) {
  const file = join(CACHE, hash("sha256", source));
  try {
    return readFileSync(file, "utf8");
  } catch {
    const code = withoutWarnings(() => stripTypeScriptTypes(source));
    keep(file, code);
    return code;
  }
}

function keep(file, code) {
  try {
    mkdirSync(CACHE, { recursive: true });
    writeFileSync(`${file}.${process.pid}`, code, { flush: true });
    renameSync(`${file}.${process.pid}`, file);
  } catch {
    // A checkout that is read-only does without.
  }
}

/** Node calls the function experimental, though it is what Node itself runs. Pulumi would print that as a diagnostic. */
function withoutWarnings(work) {
  const { emitWarning } = process;
  process.emitWarning = () => undefined;
  try {
    return work();
  } finally {
    process.emitWarning = emitWarning;
  }
}
