# shellcheck shell=bash
# Every measurement is a line "NAME VALUE" on standard output. Times are in microseconds.

time_as() { # NAME COMMAND...
	local start=${EPOCHREALTIME//[!0-9]/}
	"${@:2}" >&2
	echo "$1 $((${EPOCHREALTIME//[!0-9]/} - start))"
}

await() { # COMMAND...
	local deadline=$((SECONDS + 120))
	until "$@" >/dev/null 2>&1; do
		((SECONDS < deadline)) || { echo "bench: gave up waiting for: $*" >&2 && exit 1; }
		sleep 0.05
	done
}
