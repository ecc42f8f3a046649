// A Template, and a VM just as it was made from it.
import { sampleTemplate, vmFrom } from "../../../sandbox/kubevirt/samples.ts";
import { adopted, edit } from "./merging.ts";

export const A = sampleTemplate();
export const fresh = (template = A, values = {}) => adopted(vmFrom(template, "team/web", values), template);
export const withMemory = (guest, template = A) =>
  edit(template, ({ domain }) => (domain.memory.guest = guest));
export const annotated = (vm, annotations) =>
  edit(vm, ({ vm }) => Object.assign(vm.metadata.annotations, annotations));
