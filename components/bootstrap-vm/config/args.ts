// Generated from the schema beside this file. Edit that, and run `npm run generate`.
import type { Input } from "@pulumi/pulumi";

/** The installer's bootstrap VM, on libvirt. */
export interface BootstrapVmArgs {
  /** The hypervisor, such as `qemu:///system` or `qemu+ssh://root@host/system`. */
  readonly libvirtUri: Input<string>;
  /** The libvirt domain's name (`<stack>-bootstrap` if unset). A change rebuilds the VM. */
  readonly name?: Input<string>;
  /** A storage pool that keeps its volumes as files. A change rebuilds the VM. Default: `default`. */
  readonly pool?: Input<string>;
  /** What the VM boots: a qcow2 (plain, gzip or xz), or PXE. A new checksum rebuilds the VM. */
  readonly image: Input<BootstrapImageArgs>;
  /** The installer's `bootstrap.ign`, optional only with `networkBoot`. New content rebuilds the VM. */
  readonly ignitionFile?: Input<string>;
  /** The private SSH key of the user `core`. If unset: the agent and ssh's default keys. */
  readonly identityFile?: Input<string>;
  /** Where the VM's interface plugs in. A change rebuilds the VM. Default: `{name:default}`. */
  readonly network?: Input<BootstrapNetworkArgs>;
  /** The guest's host name, and where it is reached if `ipAddress` is unset. A change rebuilds the VM. */
  readonly hostname?: Input<string>;
  /** The interface's MAC address (one that is fixed for the stack, if unset). A change rebuilds the VM. */
  readonly mac?: Input<string>;
  /**
   * Static with `netmask`, else expected from DHCP. A libvirt network reserves it. A change rebuilds the
   * VM.
   */
  readonly ipAddress?: Input<string>;
  /** A mask or a prefix length. Makes `ipAddress` static. A change rebuilds the VM. */
  readonly netmask?: Input<string | number>;
  /** The default route of a static address. A change rebuilds the VM. */
  readonly gateway?: Input<string>;
  /** The name server or servers of a static address. A change rebuilds the VM. */
  readonly dns?: Input<string | readonly Input<string>[]>;
  /** The guest's time zone (UTC if unset). A change rebuilds the VM. */
  readonly timeZone?: Input<string>;
  /** The VM's memory. A change takes effect at the VM's next start. Default: `16`. */
  readonly memoryGiB?: Input<number>;
  /** The VM's CPUs. A change takes effect at the VM's next start. Default: `4`. */
  readonly vcpus?: Input<number>;
  /** The size of the thin disk. A change rebuilds the VM. Default: `100`. */
  readonly diskGiB?: Input<number>;
  /** The guest's architecture (the hypervisor's own if unset). A change rebuilds the VM. */
  readonly architecture?: Input<"x86_64" | "aarch64">;
  /** `qemu` emulates the CPU, which is too slow for a real installation. Default: `kvm`. */
  readonly domainType?: Input<"kvm" | "qemu">;
  /** libvirt's CPU mode (`host-passthrough` if unset, or `maximum` under emulation). */
  readonly cpuMode?: Input<"host-passthrough" | "host-model" | "maximum">;
  /** An SSH server to go through, for a guest on a private network. */
  readonly jumpHost?: Input<BootstrapJumpHostArgs>;
  /** What to wait for before masters may start. */
  readonly readiness?: Input<BootstrapReadinessArgs>;
  /** A variables file of the playbook, which fills in what is not set here. */
  readonly ansibleVars?: Input<string>;
  /** Change it to rebuild the VM from the same input. Default: `1`. */
  readonly generation?: Input<number>;
  /** Removes the VM, once the installation no longer needs it. Default: `false`. */
  readonly retired?: Input<boolean>;
  /** Rebuilds, retires or destroys the VM even if the cluster may still need it. Default: `false`. */
  readonly force?: Input<boolean>;
}

/** What the VM boots: a qcow2 (plain, gzip or xz), or PXE. A new checksum rebuilds the VM. */
export interface BootstrapImageArgs {
  /** A file with the output of `openshift-install coreos print-stream-json`. */
  readonly stream?: Input<string>;
  /** The address of an image. Needs `sha256`. */
  readonly url?: Input<string>;
  /** An image on the machine that runs Pulumi. */
  readonly file?: Input<string>;
  /** The checksum of `url` or `file`, before unpacking. Spares each run from reading `file`. */
  readonly sha256?: Input<string>;
  /** A blank disk, so that the VM boots from your PXE server. */
  readonly networkBoot?: Input<boolean>;
}

/** Where the VM's interface plugs in. A change rebuilds the VM. */
export interface BootstrapNetworkArgs {
  /** A bridge on the hypervisor. */
  readonly bridge?: Input<string>;
  /** A libvirt network. */
  readonly name?: Input<string>;
}

/** An SSH server to go through, for a guest on a private network. */
export interface BootstrapJumpHostArgs {
  /** Its name or address. */
  readonly host: Input<string>;
  /** Its SSH port. Default: `22`. */
  readonly port?: Input<number>;
  /** The user to log in as. Default: `root`. */
  readonly user?: Input<string>;
  /** That user's private key. If unset: the agent and ssh's default keys. */
  readonly identityFile?: Input<string>;
}

/** What to wait for before masters may start. */
export interface BootstrapReadinessArgs {
  /** The marker `/opt/openshift/<stage>.done` to wait for. Default: `mco-bootstrap`. */
  readonly stage?: Input<string>;
  /** How long the first SSH login may take. Default: `600`. */
  readonly sshTimeoutSeconds?: Input<number>;
  /** How long the stage may take after that login. It also bounds each of `commands`. Default: `1800`. */
  readonly stageTimeoutSeconds?: Input<number>;
  /** Shell commands that run in turn as `core` after the stage, once for each build. */
  readonly commands?: Input<readonly Input<string>[]>;
}
