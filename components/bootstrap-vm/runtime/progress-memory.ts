import { defineMemory } from "../../platform/pulumi/define-provider.ts";
import { foldProgress } from "../decision.ts";

export default defineMemory(foldProgress);
