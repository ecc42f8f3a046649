import { expect, test } from "vitest";
import { hasRotated } from "../../../components/libvirt-cluster/certificates/lifetimes.ts";
import { checkNodes } from "../../../components/libvirt-cluster/plan/check-nodes.ts";
import { HOUR } from "../../support/libvirt/bootstrap-samples.ts";

const NOW = Date.parse("2030-01-20T12:00:00Z");
const DAY = 24 * HOUR;
const NAME = "master-0.ocp.example.com";
const NAMESPACE = "openshift-machine-config-operator";

const request = (name, signer, usage, from) => ({
  name,
  createdAt: NOW - 60_000,
  state: "pending",
  signer: `kubernetes.io/${signer}`,
  usages: ["digital signature", usage],
  content: { commonNames: [`system:node:${NAME}`], organizations: ["system:nodes"], altNames: [] },
  ...from,
});
const ASKS_AGAIN = request("csr-a", "kube-apiserver-client-kubelet", "client auth", {
  username: `system:serviceaccount:${NAMESPACE}:node-bootstrapper`,
  groups: ["system:serviceaccounts", `system:serviceaccounts:${NAMESPACE}`, "system:authenticated"],
});
const SERVING = request("csr-s", "kubelet-serving", "server auth", {
  username: `system:node:${NAME}`,
  groups: ["system:nodes", "system:authenticated"],
});

const lasting = (days, daysLeft) => ({
  startsAt: NOW + (daysLeft - days) * DAY,
  endsAt: NOW + daysLeft * DAY,
});
const has = (client, serving = client) => ({ certificates: { now: NOW, client, serving } });
const [VALID, ENDED] = [has(lasting(30, 20)), has(lasting(1, -9))];

function check({
  answer = VALID,
  ready = "True",
  requests = [],
  isApiUp = true,
  isSilent = true,
  shouldRun = true,
  domain = "ocp.example.com",
}) {
  const member = { label: "master-0", joined: true, builtAt: new Date(NOW - 10 * DAY).toISOString() };
  const kept = { state: "running", member, metadata: { build: { hostname: NAME } } };
  const nodes = [{ metadata: { name: NAME }, status: { conditions: [{ type: "Ready", status: ready }] } }];
  const cluster = isApiUp ? { view: { nodes, requests } } : { why: "the API does not answer", isSilent };
  const kubeconfig = { path: "auth/kubeconfig", content: { domain, authorities: [] } };
  const files = { bootstrap: {}, master: {}, worker: {}, kubeconfig };
  const installation = { domain: "ocp.example.com" };
  const { findings, ...rest } = checkNodes(
    { cluster, files, certificates: new Map([["master-0", answer]]) },
    { installation, bootstrap: { action: "none" }, nodes: [{ kept, repairs: [], shouldRun }] },
  );
  return { ...rest, said: findings.map(({ level, message }) => `${level}: ${message}`).join("\n") };
}

test("says of a healthy cluster only when its certificates end", () => {
  expect(check({ answer: has(lasting(30, 20), lasting(30, 11)) })).toEqual({
    isRenewalDue: false,
    unready: [],
    unheard: [],
    said: "note: The nodes' certificates are valid until 2030-01-31 12:00 UTC.",
  });
});

test.each([
  ["a serving renewal", { requests: [SERVING] }, true, /`up` approves: csr-s \(master-0, serving\)/],
  [
    "a node that was off for too long",
    { answer: ENDED, ready: "Unknown", requests: [ASKS_AGAIN] },
    true,
    /has ended on master-0. .* restarts the kubelet[^]*not a Ready Node: master-0[^]*csr-a is pending. `up` denies it/,
  ],
  ["one whose Node still says Ready", { answer: ENDED }, true, /has ended on master-0/],
  ["one whose API is not up yet", { answer: ENDED, isApiUp: false }, true, /not checked[^]*has ended on/],
  ["one that has lost its files", { answer: has(undefined), requests: [ASKS_AGAIN] }, true, /has ended on/],
  [
    "one that SSH does not reach",
    { answer: { why: "no answer" }, ready: "Unknown", requests: [ASKS_AGAIN] },
    false,
    /master-0 seems to have been off past .*: no answer. .* `oc adm certificate approve csr-a`/,
  ],
  [
    "a request whose name would run in a shell",
    { answer: { why: "no answer" }, ready: "Unknown", requests: [{ ...ASKS_AGAIN, name: "a;$(id)" }] },
    false,
    /`oc adm certificate approve 'a;\$\(id\)'`/,
  ],
  [
    "nothing to approve in a run that shuts the cluster down",
    { requests: [SERVING], shouldRun: false },
    false,
    /^note: The nodes' certificates are valid until .*$/,
  ],
  [
    "a stranger's request in a working node's name",
    { requests: [ASKS_AGAIN] },
    false,
    /csr-a is left pending/,
  ],
  ["a Node that is broken otherwise", { ready: "False" }, false, /not a Ready Node: master-0/],
  ["an ended serving certificate", { answer: has(lasting(30, 9), lasting(30, -1)) }, false, /`oc logs`/],
  ["a cluster on its first day", { answer: has(lasting(1, 0.5)) }, false, /first rotation has not happened/],
])("finds %s", (_name, state, isRenewalDue, said) => {
  expect(check(state)).toMatchObject({ isRenewalDue, said: expect.stringMatching(said) });
});

test("counts a Node that is not Ready as drift", () => {
  expect(check({ ready: "Unknown" }).unready).toEqual([NAME]);
});

const BOOTING = { isApiUp: false, answer: { why: "no answer" } };

test("waits for running nodes whose API is silent, and counts them as drift", () => {
  expect(check(BOOTING)).toMatchObject({
    isRenewalDue: true,
    unheard: ["master-0"],
    unready: [NAME],
    said: expect.stringMatching(/^warning: .* does not answer. `up` waits for them/),
  });
});

test.each([
  ["is to be off", { shouldRun: false }],
  ["has no kubeconfig to be asked with", { isSilent: false }],
  ["has another installation's kubeconfig", { domain: "other.example.com" }],
])("does not wait for the API of a cluster that %s", (_name, state) => {
  expect(check({ ...BOOTING, ...state })).toMatchObject({ isRenewalDue: false, unheard: [], unready: [] });
});

test("calls the first rotation done only when no node that answers has a certificate of one day", () => {
  const of = (...answers) => hasRotated(new Map(answers.map((answer, index) => [index, answer])));
  const silent = { why: "no answer" };
  expect([of(VALID, silent), of(VALID, has(lasting(1, 0.5))), of(silent)]).toEqual([true, false, undefined]);
});
