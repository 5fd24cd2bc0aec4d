# shellcheck shell=bash
# Looking at leases from a scenario.

lease_field() { # LEASE KEY: by id or name, with the keys of `sinkctl leases --json`
	sinkctl leases --json |
		jq -er --arg lease "$1" --arg key "$2" \
			'map(select((.id | tostring) == $lease or .name == $lease)) | last | .[$key]'
}

lease_is() { # LEASE STATE
	[[ $(lease_field "$1" state) == "$2" ]]
}

lease_detail() { # ID KEY: from GetDetails
	busctl --json=short call io.sinkd1 "/io/sinkd1/lease/$1" io.sinkd1.Lease GetDetails |
		jq -er --arg key "$2" '.data[0][$key].data'
}

has_readers() { # ID COUNT
	(($(lease_detail "$1" readers) == $2))
}

# expect_summary FILE KEY VALUE...: of a --summary file; KEY is a jq path without its dot
expect_summary() {
	local file=$1
	shift
	while (($#)); do
		expect_equal "$(jq -r ".$1" "$file")" "$2" "$1 in $(jq -c 'del(.gaps[3:])' "$file")"
		shift 2
	done
}

sinkd_pid() {
	systemctl show --value -p MainPID sinkd
}
