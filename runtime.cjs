// Stack state names code by one line: require("shiftyard/runtime")("<name>"). This file turns the name into
// the default export of a module, so state holds no logic and no path, and always runs today's code.
const { existsSync } = require("node:fs");
const { join } = require("node:path");

// Stored states hold the names on the left, so none may change or go. The files on the right may move.
const MODULES = {
  cli: "automation/cli",

  "bootstrap-vm/runtime/base-image": "components/bootstrap-vm/resources/image-provider",
  "bootstrap-vm/runtime/claim": "components/bootstrap-vm/resources/cleanup-provider",
  "bootstrap-vm/runtime/domain": "components/bootstrap-vm/resources/domain-provider",
  "bootstrap-vm/runtime/memory": "components/bootstrap-vm/resources/memory-provider",
  "bootstrap-vm/runtime/progress-memory": "components/bootstrap-vm/resources/progress-provider",
  "bootstrap-vm/runtime/ready": "components/bootstrap-vm/readiness/probe",
  "bootstrap-vm/runtime/removal": "components/bootstrap-vm/resources/removal-provider",

  "libvirt-cluster/cleanup": "components/libvirt-cluster/resources/cleanup-provider",
  "libvirt-cluster/domain": "components/libvirt-cluster/resources/domain-provider",
  "libvirt-cluster/image": "components/libvirt-cluster/resources/image-provider",
  "libvirt-cluster/maintenance": "components/libvirt-cluster/resources/maintenance-provider",
  "libvirt-cluster/memory": "components/libvirt-cluster/resources/memory-provider",
  "libvirt-cluster/network": "components/libvirt-cluster/resources/network-provider",
  "libvirt-cluster/probe": "components/libvirt-cluster/resources/probe",
  "libvirt-cluster/removal": "components/libvirt-cluster/resources/removal-provider",
  "libvirt-cluster/renewal": "components/libvirt-cluster/resources/renewal-provider",
  "libvirt-cluster/retirement": "components/libvirt-cluster/resources/retirement-provider",

  "rhel-workers/cleanup": "components/rhel-workers/resources/cleanup",
  "rhel-workers/guard": "components/rhel-workers/resources/guard",
  "rhel-workers/join-probe": "components/rhel-workers/ansible/join-probe",
  "rhel-workers/join-round": "components/rhel-workers/resources/join-round",
  "rhel-workers/memory": "components/rhel-workers/resources/memory",
  "rhel-workers/removal": "components/rhel-workers/resources/removal",
  "rhel-workers/ssh-probe": "components/rhel-workers/hosts/ssh-probe",

  "template-propagation/claim": "components/template-propagation/resources/cleanup-provider",
  "template-propagation/memory": "components/template-propagation/resources/memory",
  "template-propagation/rollout/provider": "components/template-propagation/resources/rollout-provider",

  "template-watcher/guard": "components/template-watcher/resources/guard",
  "template-watcher/memory": "components/template-watcher/resources/memory",

  "worker-pools/cleanup": "components/worker-pools/resources/cleanup",
  "worker-pools/guard": "components/worker-pools/resources/guard",
  "worker-pools/memory": "components/worker-pools/resources/memory",
  "worker-pools/removal": "components/worker-pools/resources/removal",
  "worker-pools/rollout": "components/worker-pools/resources/rollout",
};

// A checkout runs its TypeScript. Node strips no types under node_modules, so a package runs its build.
const isCheckout = existsSync(join(__dirname, "components"));
const [root, extension] = isCheckout ? [".", ".ts"] : ["dist", ".js"];
if (isCheckout) require("./components/platform/load-source.cjs");

const load = (file) => require(join(__dirname, root, file + extension));
load("components/platform/compile-cache").useCompileCache();

module.exports = (name) => {
  if (Object.hasOwn(MODULES, name)) return load(MODULES[name]).default;
  throw new Error(`This stack was written by a newer Shiftyard, which knows "${name}". Upgrade Shiftyard.`);
};
