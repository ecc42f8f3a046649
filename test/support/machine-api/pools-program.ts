// A program of a user's own around WorkerPools, which a test varies through the environment.
import { Project } from "../../../sandbox/project.ts";

const PROGRAM = `
import { readFileSync } from "node:fs";
import { local } from "@pulumi/command";
import * as k8s from "@pulumi/kubernetes";
import { WorkerPools } from "./node_modules/shiftyard/components/index.ts";

const { NAME = "pools", KUBECONFIG, NEW_CA, POOLS, UNKNOWN, PROTECT, DELETE_JOINED, REMOVED, HOLD_AUTOSCALER } = process.env;
const twice = (pem) => btoa(atob(pem).repeat(2));
const text = readFileSync(KUBECONFIG, "utf8");
const kubeconfig = NEW_CA ? text.replace(/(?<=certificate-authority-data"?: ?"?)[\\w+/=]+/, twice) : text;
if (NEW_CA && kubeconfig === text) throw new Error("The kubeconfig has no CA to change.");
const provider = new k8s.Provider("own", { kubeconfig, upsertExistingObjects: true });

const later = (value) => new local.Command("later", { create: \`printf %s '\${value}'\` }).stdout;
const pools = JSON.parse(POOLS);
if (UNKNOWN === "group") pools.web.extraSecurityGroups = [later("sg-0123")];
if (UNKNOWN === "count") pools.web.replicas.perSet = later(pools.web.replicas.perSet).apply(Number);
if (!REMOVED) {
  const aliases = NAME === "pools" ? [] : [{ name: "pools" }];
  const args = { pools, deleteJoined: Boolean(DELETE_JOINED), reclaim: Boolean(process.env.RECLAIM) };
  const hold = ({ type, props, opts }) =>
    type.endsWith(":MachineAutoscaler") ? { props: { ...props, spec: new Promise(() => {}) }, opts } : undefined;
  const transformations = HOLD_AUTOSCALER ? [hold] : [];
  if (HOLD_AUTOSCALER) setTimeout(() => {}, 600_000);
  new WorkerPools(NAME, args, { providers: [provider], aliases, transformations, protect: Boolean(PROTECT) });
}
`;

export async function poolsProject(world, pools) {
  const project = new Project(world.site, { ...world.cluster.env, POOLS: JSON.stringify(pools) });
  project.write("index.ts", PROGRAM);
  await project.configure({});
  return project;
}
