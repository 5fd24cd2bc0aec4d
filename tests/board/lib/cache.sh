# shellcheck shell=bash
# The cache of everything that the board downloads or builds, shared by all checkouts.

set -euo pipefail
shopt -s inherit_errexit
umask 022

BOARD=$(realpath "$(dirname "${BASH_SOURCE[0]}")/..")
CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/sinkd
PATH=$PATH:/usr/sbin:/sbin

say() {
	echo "board: $*" >&2
}

die() {
	say "$@"
	exit 125
}

require_tools() {
	local tool
	for tool; do
		command -v "$tool" >/dev/null || die "$tool is not installed: run tools/setup"
	done
}

digest() {
	sha256sum | cut -c 1-12
}

# cached NAME RECIPE [ARG...]
# Prints the folder that the function RECIPE fills, running it first if need be. The folder is named
# after the recipe's text and arguments and never changes, so a rebuild cannot disturb a running board.
cached() {
	local name=$1 folder
	shift
	folder=$CACHE/$name-$({ declare -f "$1" && echo "$@"; } | digest)
	if [[ ! -d $folder ]]; then
		mkdir -p "$CACHE"
		(
			flock 9
			[[ ! -d $folder ]] || exit 0
			say "preparing $name (once)"
			rm -rf "$folder.part"
			mkdir "$folder.part"
			cd "$folder.part"
			"$@" >&2
			mv "$folder.part" "$folder"
		) 9>"$CACHE/$name.lock"
	fi
	echo "$folder"
}

# shellcheck source=tests/board/lib/debian.sh
source "$BOARD/lib/debian.sh"
