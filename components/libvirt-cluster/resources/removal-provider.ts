import { defineRemoval } from "../../libvirt/lifecycle/removal.ts";
import { MEMBER } from "../vms/vm-kind.ts";

export default defineRemoval(MEMBER);
