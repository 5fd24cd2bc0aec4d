# shellcheck shell=bash
# The Debian packages, on a board that has never seen sinkd.

PACKAGE_NAMES=(sinkd sinkctl libsinkd-decode-dev libsinkd-decode1 libsinkd-dev libsinkd1)

scenario install_record_upgrade_purge bare kernel=6.12 timeout=400
install_record_upgrade_purge() {
	need_board
	not command -v sinkctl
	not getent group sinkd

	dpkg --install /host/packages/*.deb
	expect_status 77 as alice sinkctl record -- alpha 10000
	systemd-sysusers --inline 'm alice sinkd'
	as alice sinkctl record -- alpha 10000
	expect_calls --perf all perf.data alpha 10000
	expect_status 0 as alice sinkctl report
	expect_stdout ' 10000  alpha '

	local before
	before=$(systemctl show --value -p InvocationID sinkd)
	dpkg --install /host/packages/sinkd_*.deb
	[[ $(systemctl show --value -p InvocationID sinkd) != "$before" ]] || fail "the upgrade left the old daemon running"
	as alice sinkctl record -- beta 10000
	expect_calls perf.data beta 10000

	dpkg --purge "${PACKAGE_NAMES[@]}"
	not pgrep -x sinkd
	expect_equal "$(find /etc /var/lib /usr/{bin,sbin,lib,libexec,include} /usr/share/{dbus-1,polkit-1} -name '*sink*d*')" '' "what is left"
}
