#!/usr/bin/env bash
# record.sh BUILD NAME stores a state in NAME/, as the release that is built in BUILD writes it. It has marks, pending
# failures and a finding in Python. Run it once for each release, and never again.
set -euo pipefail
build=$(readlink -f "$1")
PATH=$build/bin:$PATH
here=$(dirname "$(readlink -f "$0")")
work=$(readlink -f "$(mktemp -d)")
cd "$work"

night=(stridefuzz nightly --state state --target functionalize --allow-op "unfold,add_,set_")
"${night[@]}" --runs 300 --seed 1 || true
findings=(state/findings/*)
stridefuzz mark "${findings[0]}" --state state --issue https://github.com/pytorch/pytorch/issues/198102
stridefuzz mark "${findings[1]}" --state state --wont-fix "nobody writes this"
stridefuzz mark "${findings[2]}" --state state --duplicate-of "${findings[0]}"
cp "$here/../safety/hook.py" .
stridefuzz triage hook.py --target torch:aot_eager --out state || true
"${night[@]}" --runs 20 --seed 2 || true
# A hunt that is killed leaves its failures pending.
stridefuzz fuzz --target torch:aot_eager --seeds "$here/f8a1707/findings/aot_eager/original.case" --out state &
until compgen -G "state/pending/*/*-*"; do sleep 0.1; done
kill -KILL $!

find state/corpus -type f | sort | tail -n +6 | xargs rm
find state/findings \( -name repro.cpp -o -name original.case \) -delete # They are long, and no command reads them.
grep -rlF -e "$work" -e "$build" state | xargs sed -i "s,$work,/nights,g; s,$build,/usr,g"
mkdir -p "$here/$2"
cp -r state "$here/$2"
rm -r "$work"
