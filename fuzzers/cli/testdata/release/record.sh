#!/usr/bin/env bash
# record.sh BUILD makes this folder's fixtures with the release that is built in BUILD. release_test.cpp holds every
# later build to them, so they are made once, and never with a later build.
set -euo pipefail
build=$(readlink -f "$1")
here=$(dirname "$(readlink -f "$0")")
work=$(readlink -f "$(mktemp -d)")
export PATH=$build/bin:$PATH
cd "$work"

stridefuzz generate --count 10 --seed 1 --out cases
stridefuzz generate --count 5 --seed 2 --gradients 1 --out cases
mkdir findings json
for target in functionalize torch:aot_eager; do
  stridefuzz fuzz --target $target --allow-op unfold,add_ --gradients 0 --seed 1 --max-findings 1 --out found || true
  mv found/findings/* "findings/${target#*:}"
done
for seed in 1 2; do
  stridefuzz nightly --state state --target functionalize --allow-op unfold,add_,set_ --time 0.3 --seed $seed || true
done
find state/corpus -type f | sort | tail -n +6 | xargs rm
cmake --install "$build" --prefix installed
tar -czf installed.tar.gz -C installed --owner 0 --group 0 include lib share/stridefuzz/examples
for command in fuzz generate replay reduce compile import export gate nightly shard sweep operators; do
  stridefuzz $command --help | grep -oE -- '^ +(-[a-z], +)?--[a-z-]+' | grep -oE -- '--?[a-z][a-z-]*' | sed "s/^/$command /"
done >flags.txt

grep -v '^#' "$here/commands.txt" | while read -r name expected command; do
  rm -rf run && mkdir run && cp -r cases findings state "$here/clone.case" run && tar -xzf installed.tar.gz -C run
  status=0
  (cd run && bash -c "$command" >../printed </dev/null) || status=$?
  [ "$status" = "$expected" ] || { echo "$name exits with $status" && exit 1; }
  if [[ $command = *--json* ]]; then cp printed "json/$name.json"; fi
done

sed -i '/^Is debug build/,/^\[conda\]/d' findings/aot_eager/report.md # It describes the machine.
grep -rlF "$work" findings state json | xargs sed -i "s,$work,/nights,g"
cp -r cases findings state json flags.txt installed.tar.gz "$here"
rm -r "$work"
