# What the scripts in this folder share. They source it.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

export GOBIN=$PWD/.ci/bin
PATH=$GOBIN:$PATH

root=github.com/retry/retry
tmp=$(mktemp -d)
trap 'rm -rf "$tmp"' EXIT

step() { printf '\n== %s\n' "$*"; }

# refuse fails with the message $1 if the findings in $2 are not empty.
refuse() {
	[ -z "$2" ] || { printf '%s:\n%s\n' "$1" "$2" >&2; exit 1; }
}
