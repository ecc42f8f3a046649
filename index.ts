import "./runtime.cjs";

export { default } from "./components/program.ts";
