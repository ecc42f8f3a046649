// Opens what earlier versions stored, from test/fixtures/.
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { runInNewContext } from "node:vm";

export const readFixture = (path) => readFileSync(join(import.meta.dirname, "../fixtures", path), "utf8");

/** Gives a look-up of a component's saved children by their role. */
export function savedState(path, component) {
  const resources = JSON.parse(readFixture(path));
  return (role) => resources.find(({ urn }) => urn.endsWith(`::${component}-${role}`));
}

/** Runs a saved resource's provider line as the provider host does. */
export function providerOf({ outputs }) {
  return runInNewContext(outputs.__provider, {
    exports: {},
    process,
    require: createRequire(import.meta.url),
  })();
}
