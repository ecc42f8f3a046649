#!/bin/sh
# Plays the kubelet in a guest: asks for a client certificate, registers its Node, and asks for a serving one.
set -eu
cd /etc/kubernetes
[ ! -e serve.sh ] || sh serve.sh
name=$(hostname)
address=$(ip -o -4 address show eth0 | sed 's|.*inet \([0-9.]*\).*|\1|')
server=$(cat server)
store=/var/lib/kubelet/pki
requests=$server/apis/certificates.k8s.io/v1/certificatesigningrequests

call() { curl -sSf --retry 30 --retry-delay 2 --retry-all-errors --cacert ca.crt "$@"; }
as_bootstrapper() { call -H @bootstrapper.header "$@"; }
as_node() { call --cert $store/kubelet-client-current.pem "$@"; }

# Prints a request for a signer and a usage. Further arguments go to openssl.
request() {
  signer=$1 kind=$2
  shift 2
  pem=$(openssl req -config /dev/null -new -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout "$kind.key" \
    -subj "/O=system:nodes/CN=system:node:$name" "$@" | base64 -w 0)
  printf '{"metadata":{"generateName":"csr-"},"spec":{"signerName":"kubernetes.io/%s","request":"%s",' "$signer" "$pem"
  printf '"usages":["digital signature","%s auth"]}}' "$kind"
}

status() {
  printf '"status":{"conditions":[{"type":"Ready","status":"True","lastHeartbeatTime":"%s"}]}' "$(date -u +%FT%TZ)"
}

json='Content-Type: application/json'
if [ -s $store/kubelet-client-current.pem ]; then
  as_node -X PATCH -H 'Content-Type: application/merge-patch+json' -d "{$(status)}" "$server/api/v1/nodes/$name/status"
  exit
fi

id=$(as_bootstrapper -H "$json" -d "$(request kube-apiserver-client-kubelet client)" "$requests?pretty=false" |
  sed 's/.*"name":"\(csr-[^"]*\)".*/\1/')
# A watch, since each start of curl takes long on an emulated CPU. It runs apart, so that the first match ends the wait.
until [ -s client.crt ]; do
  # Without resourceVersion=0, this etcd lets a watch begin only once some request has changed again.
  { as_bootstrapper -N "$requests?watch=true&resourceVersion=0&pretty=false&timeoutSeconds=300&fieldSelector=metadata.name=$id" & } |
    grep -m 1 '"certificate":' | sed 's/.*"certificate":"\([^"]*\)".*/\1/' | base64 -d >client.crt
done
mkdir -p $store
cat client.crt client.key >$store/kubelet-client-current.pem
as_node -H "$json" -d "{\"metadata\":{\"name\":\"$name\"},$(status)}" "$server/api/v1/nodes"
sync
as_node -H "$json" -d "$(request kubelet-serving server -addext "subjectAltName=DNS:$name,IP:$address")" "$requests"
