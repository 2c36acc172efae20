#!/usr/bin/env bash
# A night on a Ray cluster that has scaled to zero. A node joins and is killed, and then another joins.
# The test runs it in new network, mount and process namespaces, so Ray sees nothing but loopback and nothing outlives it.
set -euo pipefail
ip link set lo up
export RAY_USAGE_STATS_ENABLED=0 RAY_AUTH_MODE=token RAY_AUTH_TOKEN RAY_TMPDIR
# At Ray's own niceness of 15, a shard starves beside the other suites.
export RAY_worker_niceness=0
RAY_AUTH_TOKEN=$(od -An -N16 -tx8 /dev/urandom | tr -d " ")
RAY_TMPDIR=$(mktemp -d /tmp/ray.XXX)
mount -t tmpfs tmpfs "$RAY_TMPDIR"
mkdir state

# start_node FLAGS: an empty folder hides the state from the node.
start_node() {
  unshare --mount --pid --fork --mount-proc --kill-child sh -c 'mount -t tmpfs tmpfs state && exec "$@"' sh \
    python "$ROOT/scripts/ray_driver.py" start --block --object-store-memory 100000000 "$@" >>nodes.log 2>&1 &
}

# await COMMAND...: gives up with a status that no night has.
await() {
  for _ in $(seq 1500); do
    "$@" && return
    kill -0 "${night:-$$}" || break
    sleep 0.2
  done
  cat nodes.log night.log >&2
  exit 9
}

second_node_runs_a_shard() {
  grep -ls SECOND_NODE /proc/[0-9]*/environ | sed s/environ/comm/ | xargs grep -qsx stridefuzz
}

# The round that was lost says its count too.
a_later_round_has_ended() {
  [ "$(sed -n '/is lost/,$p' night.log | grep -c "cases so far")" -gt 1 ]
}

start_node --head --num-cpus 0 --node-ip-address 127.0.0.2 --include-dashboard=false --disable-usage-stats
await grep -qs "Ray runtime started" nodes.log

stridefuzz nightly --state state --ray ray://127.0.0.2:10001 --target functionalize --time 6000 --shard-time 3 --seed 1 --json >night.json 2>night.log &
night=$!
await grep -qs "waiting for the cluster" night.log
SECOND_NODE=1 start_node --address 127.0.0.2:6379 --num-cpus 1 --node-ip-address 127.0.0.3 --min-worker-port 20000 --max-worker-port 20100
second=$!
await grep -q "cases so far" night.log
await second_node_runs_a_shard
kill -KILL "$second"
await grep -q "is lost" night.log
start_node --address 127.0.0.2:6379 --num-cpus 1 --node-ip-address 127.0.0.4 --min-worker-port 20200 --max-worker-port 20300
await a_later_round_has_ended
# A built-in bug would not fail the night.
await grep -qP ': found (?!.*built-in)' night.log
kill -TERM "$night"
wait "$night"
