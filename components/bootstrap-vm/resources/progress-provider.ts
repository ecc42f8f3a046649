import { defineMemory } from "../../platform/pulumi/define-provider.ts";
import { foldProgress } from "../plan/decision.ts";

export default defineMemory(foldProgress);
