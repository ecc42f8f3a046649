// Clusters and hypervisors hold these two spellings, so neither may change. A component keeps the one that it
// first used in its memory, and so still knows its objects after `pulumi stack rename`.
import { digest } from "./json.ts";

/** One component of one stack, under today's names. */
export interface Owner {
  organization: string;
  project: string;
  stack: string;
  component: string;
}

/** For annotations and messages: `<project>/<stack>/<component>`. */
export function ownerName({ project, stack, component }: Owner): string {
  return [project, stack, component].join("/");
}

/** For the names of libvirt's volumes, where a name with slashes does not fit. */
export function ownerHash({ organization, project, stack, component }: Owner): string {
  return digest([organization, project, stack, component]);
}
