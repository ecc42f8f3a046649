import { cpSync, rmSync } from "node:fs";
import { fileURLToPath } from "node:url";

/** Gives a function that puts the project's state back as it is now. */
export function saveBackend(site, project) {
  const [backend, copy] = [fileURLToPath(project.env.PULUMI_BACKEND_URL), site.folder("saved-state")];
  cpSync(backend, copy, { recursive: true });
  return () => {
    rmSync(backend, { recursive: true });
    cpSync(copy, backend, { recursive: true });
  };
}
