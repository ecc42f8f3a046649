/** The kinds of change that wait until `allow` names them, and what each can do to a guest. */
export const HAZARDS = {
  lessCpu: "the guest would have less CPU",
  lessMemory: "the guest would have less memory",
  firmware: "installed guests may not boot",
  tpm: "encrypted disks may not unlock",
  removePersistentState: "the guest's TPM keys or EFI variables would be lost for good",
  machineType: "the guest would see another machine",
  architecture: "installed guests will not boot",
  diskBus: "the guest may lack the driver",
  addDisk: "every VM would get a new disk",
  removeDisk: "the guest would lose the disk",
  removeNic: "the guest would lose the network",
  nicModel: "the guest may lack the driver",
  nicBinding: "the guest's address may change",
  otherHardware: "its effect on the guest is not known",
  blockDrain: "the VM cannot migrate, so with evictionStrategy LiveMigrate it would block its Node's drain",
  noNode: "no Node could run the VM",
  parameterDefault: "the VM may have been made with a value other than the default",
  noUndo: "the old value may be a password, so it is not recorded, and an undo cannot give it back",
};

export type HoldKind = keyof typeof HAZARDS;
