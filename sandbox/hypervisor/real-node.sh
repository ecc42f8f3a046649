#!/bin/sh
# Runs a real kubelet, containerd and sshd as the first process of new namespaces. Its arguments: a folder with their
# files, the kubelet's path, the node's name and address, and the command of sshd.
set -eu
dir=$1 kubelet=$2 name=$3 address=$4
shift 4
[ $$ = 1 ] || { echo "This must run in namespaces of its own." >&2; exit 1; }
for folder in /run /var/lib /var/log /opt; do mount -t tmpfs node $folder; done

# A kubelet sets these for the whole machine unless it finds them set, so it is shown files in their place.
for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
  kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
  file=$(mktemp -p /run)
  echo "${setting#*=}" >"$file"
  mount --bind "$file" "/proc/sys/${setting%=*}"
done
cgroups=$(findmnt --list --noheadings --types cgroup,cgroup2 --output TARGET)
for folder in $cgroups; do mount -o remount,bind,ro "$folder"; done

for file in passwd hosts; do mount --bind "$dir/$file" "/etc/$file"; done
hostname "$name"
echo "The node is confined"
until ip link set eth0 up 2>/dev/null; do sleep 0.1; done
ip link set lo up
ip address add "$address/32" dev eth0
ip route add default dev eth0

"$@" -D &
containerd --config "$dir/containerd.toml" &
until [ -S /run/containerd/containerd.sock ]; do sleep 0.1; done

# As its unit does with Restart=always. The node's `systemctl` only ends the process.
while :; do
  if [ ! -e /run/kubelet.stopped ]; then
    "$kubelet" --config "$dir/kubelet.config" --bootstrap-kubeconfig "$dir/bootstrap.kubeconfig" \
      --kubeconfig /var/lib/kubelet/kubeconfig --hostname-override "$name" --node-ip "$address" &
    echo $! >/run/kubelet.pid
    wait $! || true
    rm /run/kubelet.pid
  fi
  sleep 0.5
done
