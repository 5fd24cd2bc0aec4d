# shellcheck shell=bash
# Cross-builds this checkout for the board.

CHECKOUT=$(realpath "$BOARD/../..")
SYSROOT_PACKAGES=(libc6-dev libsystemd-dev libevent-dev libjansson-dev libdw-dev libelf-dev libopencsd-dev)

make_sysroot() { # SUITE PACKAGE...
	local deb link list
	debian_download debs arm64 "$@"
	debian_extract . debs/*.deb
	# With these lists, dpkg-shlibdeps can tell which package each library belongs to.
	mkdir DEBIAN
	for deb in debs/lib*.deb; do
		for list in shlibs symbols; do
			dpkg-deb --info "$deb" $list >>DEBIAN/$list 2>/dev/null || true
		done
	done
	rm -r debs
	find usr/lib -type l -lname '/*' | while read -r link; do
		ln -sfnr ".$(readlink "$link")" "$link"
	done
}

# The libraries come from the host's release, whose C library the cross compiler was built for.
sysroot_folder() {
	local suite=trixie
	[[ $(</etc/debian_version) != 12.* ]] || suite=bookworm
	cached sysroot make_sysroot "$suite" "${SYSROOT_PACKAGES[@]}"
}

quietly() { # LOG COMMAND...: shows the output only on failure
	"${@:2}" >"$1" 2>&1 || {
		cat "$1" >&2
		die "failed: ${*:2}"
	}
}

# cross_install SOURCE BUILD DESTDIR [CMAKE-ARG...]
cross_install() (
	local source=$1 build=$2 destdir=$3 sysroot
	shift 3
	sysroot=$(sysroot_folder)
	mkdir -p "$build"
	exec 9>"$build.lock"
	flock 9
	if [[ ! -e $build/build.ninja ]] || ! grep -qF "=$sysroot" "$build/CMakeCache.txt"; then
		say "cross-building ${build#"$CHECKOUT/"}"
		quietly "$build.log" cmake --fresh -G Ninja -S "$source" -B "$build" --toolchain "$BOARD/toolchain.cmake" \
			"-DCMAKE_SYSROOT=$sysroot" -DCMAKE_BUILD_TYPE=RelWithDebInfo "$@"
	fi
	quietly "$build.log" cmake --build "$build"
	DESTDIR=$destdir quietly "$build.log" cmake --install "$build"
)

install_sinkd() { # DESTDIR
	local program
	cross_install "$CHECKOUT" "$CHECKOUT/build/board" "$1" -DCMAKE_INSTALL_PREFIX=/usr \
		-DCMAKE_INSTALL_LIBDIR=lib/aarch64-linux-gnu -DSINKD_BUILD_TESTS=OFF -DSINKD_BUILD_EXAMPLES=ON
	mkdir -p "$1/usr/local/bin" "$1/etc/sysusers.d"
	printf 'm %s sinkd\n' alice bob user{1..8} >"$1/etc/sysusers.d/users-of-sinkd.conf"
	# The examples have no install rule, but scenarios run them.
	for program in "$CHECKOUT"/build/board/bin/*; do
		[[ ! -x $program || $(find "$1" -type f -name "${program##*/}") ]] || cp "$program" "$1/usr/local/bin"
	done
}

install_workloads() { # DESTDIR
	cross_install "$CHECKOUT/tests/workloads" "$CHECKOUT/build/workloads" "$1" -DCMAKE_INSTALL_PREFIX=/usr/local
}
