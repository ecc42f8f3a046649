// The Machine API's own controllers and webhooks, and Kubernetes' garbage collector, on the sandbox's cluster.
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { MACHINE_SETS, NAMESPACE } from "../../../components/machine-api/objects.ts";
import type { KubeObject } from "../../../components/platform/kube/objects.ts";
import { hasStatus } from "../../../components/platform/kube/transport.ts";
import { cached, say } from "../../../toolchain/cache.ts";
import { condaTools } from "../../../toolchain/conda.ts";
import { buildGo } from "../../../toolchain/go.ts";
import { MACHINE_API_MODULE } from "../../../toolchain/pins.ts";
import type { Cluster } from "../../cluster.ts";
import { openCrd } from "../../crd.ts";
import { freePort, type Site, until } from "../../site.ts";
import type { Ec2, Ec2Answer } from "../ec2.ts";
import { CLUSTER, sampleSet } from "../objects.ts";

export async function startRealControllers(site: Site, cluster: Cluster, ec2: Ec2): Promise<void> {
  const program = await buildProgram();
  const port = await freePort();
  const certs = site.folder("webhook-certs");
  writeFileSync(join(certs, "tls.crt"), cluster.tls.cert);
  writeFileSync(join(certs, "tls.key"), cluster.tls.key, { mode: 0o600 });
  await cluster.namespace(NAMESPACE);
  await cluster.apply(...platformObjects(), ...webhookConfigurations(port, cluster.tls.cert));

  const flags = [`--ec2=${await serve(site, ec2)}`, `--webhook-port=${port}`, `--cert-dir=${certs}`];
  const controllers = site.spawn("machine-api", [program, ...flags], cluster.env);
  site.spawn("garbage-collector", [
    join(await condaTools("cluster"), "kube-controller-manager"),
    `--kubeconfig=${cluster.kubeconfig}`,
    "--controllers=garbagecollector",
    "--leader-elect=false",
    "--secure-port=0",
  ]);
  await until("the webhooks to refuse a set whose selector does not match its Machines", async () => {
    const set = sampleSet("a", 0);
    const mismatched = { ...set, spec: { ...(set.spec as object), selector: { matchLabels: { a: "b" } } } };
    const refusal = await cluster.api.create(MACHINE_SETS, mismatched, { dryRun: true, once: true }).then(
      () => undefined,
      (error: unknown) => error,
    );
    if (!hasStatus(refusal, 403)) throw new Error(`${String(refusal)}\n${controllers.log()}`);
    return true;
  });
}

async function buildProgram(): Promise<string> {
  const source = readFileSync(join(import.meta.dirname, "main.go"), "utf8");
  const folder = await cached("machine-api", [MACHINE_API_MODULE, source], async (draft) => {
    say("compiling the Machine API's controllers at low priority, once (some minutes)");
    writeFileSync(join(draft, "main.go"), source);
    const build = { module: MACHINE_API_MODULE, main: ".", output: "controllers", background: true };
    await buildGo(draft, { ...build, withoutForks: true });
  });
  return join(folder, "controllers");
}

/** Gives the URL at which main.go reaches EC2. */
async function serve(site: Site, ec2: Ec2): Promise<string> {
  const actions: Record<string, (machine: KubeObject) => Ec2Answer | Promise<Ec2Answer>> = {
    "/describe": (machine) => ec2.describe(machine),
    "/launch": (machine) => ec2.launch(machine),
    "/terminate": (machine) => ec2.terminate(machine),
    async "/scale"() {
      if (!ec2.stalled) return {};
      while (ec2.stalled && !site.signal.aborted) await sleep(50);
      // The set may have changed meanwhile, and an error makes its controller look again.
      return { error: "the sandbox stalled this set" };
    },
  };
  const server = createServer((request, response) => {
    void json(request)
      .then((machine) => actions[request.url ?? ""]?.(machine as KubeObject))
      .catch((error: unknown) => ({ error: String(error) }))
      .then((answer) => response.end(JSON.stringify(answer)));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  site.defer(() => server.close());
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

/** What the webhooks read when they start. */
function platformObjects(): KubeObject[] {
  const apiVersion = "config.openshift.io/v1";
  const metadata = { name: "cluster" };
  const platformStatus = { type: "AWS", aws: { region: "us-east-1" } };
  return [
    ...["Infrastructure", "DNS"].map((kind) => openCrd(apiVersion, kind, { clusterScoped: true })),
    { apiVersion, kind: "Infrastructure", metadata, status: { infrastructureName: CLUSTER, platformStatus } },
    { apiVersion, kind: "DNS", metadata },
  ];
}

/** A real cluster goes on without a webhook that is down. Here that fails, so that no test passes unchecked. */
function webhookConfigurations(port: number, certificate: Buffer): KubeObject[] {
  const configuration = (kind: string, verb: string, operations: string[]) => ({
    apiVersion: "admissionregistration.k8s.io/v1",
    kind,
    metadata: { name: "machine-api" },
    webhooks: ["machine", "machineset"].map((resource) => ({
      name: `${verb}.${resource}.machine.openshift.io`,
      admissionReviewVersions: ["v1"],
      sideEffects: "None",
      failurePolicy: "Fail",
      timeoutSeconds: 30,
      clientConfig: {
        url: `https://127.0.0.1:${port}/${verb}-machine-openshift-io-v1beta1-${resource}`,
        caBundle: certificate.toString("base64"),
      },
      rules: [
        {
          apiGroups: ["machine.openshift.io"],
          apiVersions: ["v1beta1"],
          resources: [`${resource}s`],
          operations,
        },
      ],
    })),
  });
  return [
    configuration("MutatingWebhookConfiguration", "mutate", ["CREATE"]),
    configuration("ValidatingWebhookConfiguration", "validate", ["CREATE", "UPDATE"]),
  ];
}
