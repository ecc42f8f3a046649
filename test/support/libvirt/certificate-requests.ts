import { execFileSync } from "node:child_process";

/** A kubelet's request, as an object to create. With `altNames`, it is for a serving certificate. */
export function kubeletRequest(
  name,
  hostname,
  altNames,
  subject = `/O=system:nodes/CN=system:node:${hostname}`,
) {
  const flags =
    "req -config /dev/null -new -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout /dev/null";
  const extensions = altNames ? ["-addext", `subjectAltName=${altNames}`] : [];
  const pem = execFileSync("openssl", [...flags.split(" "), "-subj", subject, ...extensions], {
    stdio: "pipe",
  });
  return {
    metadata: { name },
    spec: {
      request: pem.toString("base64"),
      signerName: `kubernetes.io/${altNames ? "kubelet-serving" : "kube-apiserver-client-kubelet"}`,
      usages: ["digital signature", altNames ? "server auth" : "client auth"],
    },
  };
}
