import { API_PORT, MACHINE_CONFIG_PORT } from "../../bootstrap-vm/contract.ts";
import { apiMachines, type Machine, nodeMachines, type Topology } from "./records.ts";

const HEAD = `global
  log stdout format short daemon
  maxconn 4000

defaults
  mode tcp
  log global
  option dontlognull
  option redispatch
  retries 3
  timeout connect 10s
  # Watches and \`oc exec\` are silent for long stretches.
  timeout client 1h
  timeout server 1h
`;

/** Layer 4, with no persistence, as OpenShift asks. */
export function haproxyConfig(topology: Topology): string {
  const api = apiMachines(topology);
  // The health checks find the routers, wherever they are moved.
  const ingress = nodeMachines(topology);
  return [
    `# The load balancer of ${topology.domain}. Shiftyard writes this file at each \`pulumi up\`.\n${HEAD}`,
    listener("api", API_PORT, api, { path: "/readyz" }),
    listener("machine-config", MACHINE_CONFIG_PORT, api),
    listener("ingress-http", 80, ingress),
    listener("ingress-https", 443, ingress),
  ].join("\n");
}

function listener(
  name: string,
  port: number,
  machines: readonly Machine[],
  health?: { path: string },
): string {
  // An API server fails /readyz before it stops, so that it is taken out without a lost request.
  const check = health ? "check check-ssl verify none inter 5s fall 2 rise 3" : "check inter 5s";
  const lines = [
    `bind :${port}`,
    "balance roundrobin",
    ...(health ? [`option httpchk GET ${health.path}`] : []),
    ...machines.map(({ hostname, address }) => `server ${hostname} ${address}:${port} ${check}`),
  ];
  return `listen ${name}\n${lines.map((line) => `  ${line}\n`).join("")}`;
}
