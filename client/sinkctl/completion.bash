# SPDX-License-Identifier: MIT
# bash completion for sinkctl. Subcommands and flags come from its own --help.
# shellcheck shell=bash

_sinkctl_offer() { # CURRENT: the choices, one to a line, are on standard input
	local choice
	while IFS= read -r choice; do
		# Lease names are other users' text, so they are quoted and never expanded.
		[[ $choice != "$1"* ]] || COMPREPLY+=("$(printf %q "$choice")")
	done
}

_sinkctl_values() { # SINKCTL FLAG
	case $2 in
	--drain) printf '%s\n' auto gapless exact off ;;
	-F | --freq) echo max ;;
	--format) printf '%s\n' flamegraph folded timeline lcov autofdo bolt ;;
	--since) printf '%s\n' today yesterday ;;
	--trigger) printf '%s\n' crash call: slow: ;;
	--priority) printf '%s\n' background normal high ;;
	-e | --event) printf '%s\n' cs_etm//u cs_etm//k cs_etm//uk cpu-clock page-faults cycles ;;
	-p | --pid | -t | --tid) (cd /proc && printf '%s\n' [0-9]*) ;;
	--sink) "$1" sinks --json | sed -n 's/^    "name": "\(.*\)",$/\1/p' ;;
	-G | --cgroup) find /sys/fs/cgroup -mindepth 1 -type d -printf '%P\n' ;;
	--unit) systemctl list-units --type=service,scope,slice --state=active --plain --no-legend | cut -d ' ' -f 1 ;;
	esac 2>/dev/null
}

_sinkctl_leases() { # SINKCTL
	"$1" leases --json 2>/dev/null | sed -n -e 's/^    "id": \(.*\),$/\1/p' -e 's/^    "name": "\([^\\]*\)",$/\1/p'
}

_sinkctl_takes_value() { # HELP FLAG
	[[ $2 == -* && $1 =~ \ "$2"(,\ --[a-z-]+)?\ [A-Z,] ]]
}

_sinkctl() {
	local sinkctl=$1 current=$2 previous=$3 subcommand=${COMP_WORDS[1]} help i
	COMPREPLY=()

	if ((COMP_CWORD == 1)); then
		_sinkctl_offer "$current" < <("$sinkctl" --help | sed -n 's/^  \([a-z]*\) .*/\1/p' && printf '%s\n' --help --version)
		return
	fi
	help=$("$sinkctl" help "$subcommand" 2>/dev/null) || return

	# From record's command on, that command's own completion takes over.
	for ((i = 2; i <= COMP_CWORD; i++)); do
		[[ $subcommand == record ]] || break
		if [[ ${COMP_WORDS[i]} == [=:] ]] || _sinkctl_takes_value "$help" "${COMP_WORDS[i]}"; then
			[[ ${COMP_WORDS[i + 1]-} == = ]] || ((i++))
		elif [[ ${COMP_WORDS[i]} != -* || ${COMP_WORDS[i - 1]} == -- ]]; then
			if declare -F _command_offset >/dev/null; then _command_offset $i; else compopt -o default; fi
			return
		fi
	done

	# bash splits --flag=value into three words.
	[[ $previous != = ]] || previous=${COMP_WORDS[COMP_CWORD - 2]}
	if [[ $previous == -o || $previous == --output || $previous =~ ^--(summary|symfs|binary)$ ]]; then
		compopt -o default
	elif _sinkctl_takes_value "$help" "$previous"; then
		_sinkctl_offer "$current" < <(_sinkctl_values "$sinkctl" "$previous")
	elif [[ $current != -* && $subcommand =~ ^(convert|report|export)$ ]]; then
		compopt -o default
	elif [[ $current != -* && $help == *'] LEASE'* ]]; then
		_sinkctl_offer "$current" < <(_sinkctl_leases "$sinkctl")
	else
		_sinkctl_offer "$current" < <(sed -n 's/^  \(-.,\|   \) \(--[a-z-]*\).*/\2/p' <<<"$help")
	fi
}

complete -F _sinkctl sinkctl
