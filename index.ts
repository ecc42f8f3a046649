import "./components/platform/load-source.cjs";

export { default } from "./components/program.ts";
