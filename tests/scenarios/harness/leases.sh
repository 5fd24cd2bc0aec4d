# shellcheck shell=bash
# Looking at leases from a scenario. These are polled, and jq takes a second to start on the board.

lease_field() { # LEASE KEY: by id or name; KEY is a plain one of `sinkctl leases --json`
	sinkctl leases --json | awk -F '": ' -v lease="$1" -v key="$2" '
		/^    "/ { sub(/^ *"/, "", $1); gsub(/^"|"?,?$/, "", $2); field[$1] = $2 }
		/^  }/ && (field["id"] == lease || field["name"] == lease) { value = field[key]; found = 1 }
		END { if (found) print value; exit !found }'
}

lease_is() { # LEASE STATE
	[[ $(lease_field "$1" state) == "$2" ]]
}

lease_detail() { # ID KEY: a number from GetDetails
	[[ $(busctl call io.sinkd1 "/io/sinkd1/lease/$1" io.sinkd1.Lease GetDetails) =~ \"$2\"\ [tu]\ ([0-9]+) ]] &&
		echo "${BASH_REMATCH[1]}"
}

has_readers() { # ID COUNT
	[[ $(lease_detail "$1" readers) == "$2" ]]
}

sinkd_pid() {
	systemctl show --value -p MainPID sinkd
}
