# shellcheck shell=bash
# With a sink on every CPU, users trace at once, and nobody sees another's trace.

# The raw packets are checked, since perf would drop the branches of a thread whose mappings it lacks.
holds_only_the_thread() { # TID
	local id threads=()
	perf report -f -D >dumped
	while IFS='=' read -r _ id; do
		threads+=($((id)))
	done < <(grep -oE '\b(VMID|CID)=0x[0-9a-fA-F]+' dumped | sort -u)
	expect_equal "${threads[*]}" "$1" "the list of threads in the trace"
}

# Half of the users take turns on one CPU, and so on one TRBE. The others go where the scheduler puts them.
scenario eight_users_at_once topology=server also=trbe timeout=240
eight_users_at_once() {
	need_board
	local i pinning recorders=() gates=()
	for i in {1..8}; do
		install -d -o "user$i" "$(home_of "user$i")"
		pinning=()
		((i % 2)) || pinning=(taskset -c 1)
		spawn "user$i" "${pinning[@]}" sinkctl record -o "$i.data" --summary "$i.json" \
			-- alpha --wait "$i.go" --rounds 20 --pause 5000 $((100 + i))
		recorders[i]=$! gates+=("$i.go")
	done
	for i in {1..8}; do
		await_gate "$i.go"
	done
	sinkctl leases --json >all.json
	expect_equal "$(jq 'map(select(.state == "running")) | length' all.json)" 8 "the number of running leases"

	tee "${gates[@]}" </dev/null # opens them all, and then lets all go together
	for i in {1..8}; do
		expect_exit 0 "${recorders[i]}"
	done
	for i in {1..8}; do
		expect_complete "$i.json"
		expect_calls "$i.data" alpha $((20 * (100 + i)))
		on_host "$i.data" holds_only_the_thread "$(jq ".[] | select(.uid == 101$i) | .details.pid" all.json)"
	done
}
