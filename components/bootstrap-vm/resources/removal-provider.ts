import { defineRemoval } from "../../libvirt/lifecycle/removal.ts";
import { BOOTSTRAP_VM } from "./vm-kind.ts";

export default defineRemoval(BOOTSTRAP_VM);
