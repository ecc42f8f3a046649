export { default } from "./components/program.ts";
