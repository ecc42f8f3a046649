// A Template, and a VM from it that has all that KubeVirt fills in.
import { sampleTemplate, vmFrom } from "../../../sandbox/kubevirt/samples.ts";
import { adopted, edit } from "./merging.ts";

export const A = edit(sampleTemplate(), ({ domain }) => (domain.cpu.sockets = 2));
export const MAC = "02:00:00:00:00:01";
export const live = (template = A) =>
  edit(adopted(vmFrom(template, "team/web"), template), ({ vm, spec, domain, devices }) => {
    vm.spec.runStrategy = "Always";
    spec.architecture = "amd64";
    domain.machine = { type: "pc-q35-rhel9.4.0" };
    domain.firmware = { ...domain.firmware, uuid: "own-uuid", serial: "own-serial" };
    devices.interfaces[0].macAddress = MAC;
  });

export const addDisk =
  (name) =>
  ({ vm, spec, devices }) => {
    devices.disks.push({ name: "data", disk: { bus: "virtio" } });
    spec.volumes.push({ name: "data", dataVolume: { name } });
    vm.spec.dataVolumeTemplates.push({ metadata: { name }, spec: { source: { blank: {} }, storage: {} } });
  };
export const withRules = (original, ...rules) =>
  edit(original, ({ vm }) => {
    const named = rules.map((rule, index) => ({ name: `r${index}`, message: "too little", ...rule }));
    vm.metadata.annotations = {
      ...vm.metadata.annotations,
      "vm.kubevirt.io/validations": JSON.stringify(named),
    };
  });
