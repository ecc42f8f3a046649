import type { Virsh } from "../libvirt/virsh.ts";
import { findHoldings, type Holdings } from "./live-vm.ts";
import { type LocalFiles, readLocalFiles } from "./local-files.ts";
import { type Architecture, describeMachine, type Machine } from "./machine.ts";
import type { Identity } from "./runtime/memory.ts";
import type { Spec } from "./config/resolve.ts";
import { type Host, type Pool, readPool } from "./survey.ts";

/** What is there, and the machine that should be. */
export interface Facts {
  spec: Spec;
  virsh: Virsh;
  host: Host;
  pool: Pool | undefined;
  holdings: Holdings;
  files: LocalFiles;
  machine: Machine;
}

export async function gatherFacts(
  spec: Spec,
  virsh: Virsh,
  host: Host,
  { owner, defaultName }: Identity,
): Promise<Facts> {
  const pool = await readPool(virsh, spec.pool);
  const holdings = await findHoldings(virsh, owner);
  // The preflight refuses a host of any other architecture.
  const architecture = spec.architecture ?? (host.architecture as Architecture);
  const files = await readLocalFiles(spec, architecture, holdings.vm?.stamp.build);
  const name = spec.name ?? defaultName;
  const machine = describeMachine(spec, {
    owner,
    poolPath: pool?.path ?? "",
    name,
    architecture,
    ...files.digests,
  });
  return { spec, virsh, host, pool, holdings, files, machine };
}
