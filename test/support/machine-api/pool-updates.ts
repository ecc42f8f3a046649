import { MACHINES, NAMESPACE } from "../../../components/machine-api/objects.ts";
import { useMachineApi } from "./cluster.ts";
import { PoolsDriver } from "./pools-driver.ts";
import { source, worker } from "./rhel-objects.ts";

export const NEW = "m7i.xlarge";
export const setOf = (zone) => `${source(zone)}-web`;
export const typeOf = ({ spec }) => spec.providerSpec.value.instanceType;
export const rolling = (pool, update) => ({
  web: { ...pool, instanceType: NEW, update: { strategy: "rolling", ...update } },
});

/** `useMachineApi`, with ways to make the pool `web` and to read it. */
export function useWebPool() {
  const world = useMachineApi();
  const list = (kind) => world.cluster.api.list(kind, { namespace: NAMESPACE });
  const types = async () => (await list(MACHINES)).map(typeOf);
  const counts = async () =>
    (await world.sets())
      .filter(({ metadata }) => metadata.name.endsWith("-web"))
      .map(({ spec }) => spec.replicas);

  async function stackWith(pool, zones = "a") {
    await world.reset(...[...zones].map((zone) => worker(zone, 0)));
    world.ec2.provisionMs = 20;
    const stack = new PoolsDriver(world);
    return { stack, nodes: (await stack.up({ web: pool })).web.nodes };
  }

  return { world, list, types, counts, stackWith };
}
