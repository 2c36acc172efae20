#!/usr/bin/env bash
# A night on a Ray cluster that has scaled to zero. A node joins and is killed, and then another joins.
# The test runs it in new network, mount and process namespaces, so Ray sees nothing but loopback and nothing outlives it.
set -euo pipefail
ip link set lo up
export RAY_USAGE_STATS_ENABLED=0 RAY_AUTH_MODE=token RAY_AUTH_TOKEN RAY_TMPDIR
RAY_AUTH_TOKEN=$(od -An -N16 -tx8 /dev/urandom | tr -d " ")
RAY_TMPDIR=$(mktemp -d /tmp/ray.XXX)
mount -t tmpfs tmpfs "$RAY_TMPDIR"
mkdir state

# start_node FLAGS: an empty folder hides the state from the node.
start_node() {
  unshare --mount --pid --fork --mount-proc --kill-child sh -c 'mount -t tmpfs tmpfs state && exec "$@"' sh \
    python "$ROOT/scripts/ray_driver.py" start --block --object-store-memory 100000000 "$@" >>nodes.log 2>&1 &
}

# await TEXT FILE [COUNT]
await() {
  for _ in $(seq 1500); do
    [ "$(grep -c "$1" "$2" 2>/dev/null)" = "${3:-1}" ] && return
    sleep 0.2
  done
  cat nodes.log night.log >&2
  exit 9
}

start_node --head --num-cpus 0 --node-ip-address 127.0.0.2 --include-dashboard=false --disable-usage-stats
await "Ray runtime started" nodes.log

stridefuzz nightly --state state --ray ray://127.0.0.2:10001 --target functionalize --time 6000 --shard-time 6 --seed 1 --json >night.json 2>night.log &
night=$!
await "waiting for the cluster" night.log
SECOND_NODE=1 start_node --address 127.0.0.2:6379 --num-cpus 1 --node-ip-address 127.0.0.3 --min-worker-port 20000 --max-worker-port 20100
second=$!
await "cases so far" night.log
until grep -ls SECOND_NODE /proc/[0-9]*/environ | sed s/environ/comm/ | xargs grep -qsx stridefuzz; do
  kill -0 "$night"
  sleep 0.2
done
kill -KILL "$second"
await "is lost" night.log
start_node --address 127.0.0.2:6379 --num-cpus 1 --node-ip-address 127.0.0.4 --min-worker-port 20200 --max-worker-port 20300
until sed -n '/is lost/,$p' night.log | grep -c "cases so far" | grep -qvx '[01]' && grep -q ": found " night.log; do
  kill -0 "$night"
  sleep 0.2
done
kill -TERM "$night"
wait "$night"
