import { defineMemory } from "../../platform/pulumi/define-provider.ts";
import { fold } from "../plan/memory.ts";

export default defineMemory(fold);
