# shellcheck shell=bash
# Fetches and unpacks Debian packages of any suite and architecture, without root. apt runs on state
# of its own, so nothing on the host changes.

debian_mirror() {
	local mirror=${SINKD_MIRROR:-}
	# shellcheck disable=SC2016 # apt expands the field
	[[ $mirror ]] || mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
	[[ $mirror ]] || die "apt knows no Debian mirror: run apt-get update, or set SINKD_MIRROR"
	echo "$mirror"
}

# debian_apt STATE ARCH ARG...
debian_apt() {
	local state=$1 arch=$2
	shift 2
	apt-get -qq -o "Dir::State=$state" -o "Dir::State::status=$state/status" -o "Dir::Cache=$state" \
		-o "Dir::Etc::SourceList=$state/sources.list" -o "Dir::Etc::SourceParts=$state/none" \
		-o "Dir::Etc::Preferences=$state/none/preferences" -o "Dir::Etc::PreferencesParts=$state/none" \
		-o "Dir::Cache::pkgcache=pkgcache.bin" -o "APT::Architecture=$arch" -o "APT::Architectures=$arch" \
		-o "APT::Sandbox::User=$(id -un)" -o APT::Install-Recommends=false -o Debug::NoLocking=true \
		-o Acquire::Languages=none -o Acquire::Retries=3 -c "$BOARD/lib/apt.conf" "$@"
}

# debian_download FOLDER ARCH SUITE PACKAGE...: the packages and all that they depend on
debian_download() (
	local folder=$PWD/$1 arch=$2 suite=$3 state=$CACHE/apt/$3-$2 mirror source
	shift 3
	mkdir -p "$folder/partial" "$state"/{lists/partial,none}
	exec 8>"$state/lock"
	flock 8
	if [[ ! $(find "$state" -maxdepth 1 -name updated -mmin -60) ]]; then
		mirror=$(debian_mirror)
		for source in "${suite%-backports}" "$suite"; do
			echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $source main"
		done | uniq >"$state/sources.list"
		touch "$state/status"
		debian_apt "$state" "$arch" update --error-on=any
		touch "$state/updated"
	fi
	debian_apt "$state" "$arch" -o "Dir::Cache::Archives=$folder" -t "$suite" install --download-only "$@" >/dev/null
)

# debian_extract FOLDER DEB...
debian_extract() {
	local folder=$1
	shift
	mkdir -p "$folder"/usr/{bin,sbin,lib}
	ln -s usr/bin usr/sbin usr/lib "$folder"
	# shellcheck disable=SC2016 # the inner shell expands them
	printf '%s\0' "$@" | xargs -0 -n 1 -P "$(nproc)" bash -o pipefail -c 'dpkg-deb --fsys-tarfile "$1" |
		tar -x -C "$0" --keep-directory-symlink --no-same-owner --no-same-permissions \
			--exclude=./usr/share/{doc,info,locale,man}' "$folder"
}

# debian_unpack ARCH SUITE PACKAGE...: into the current folder
debian_unpack() {
	debian_download debs "$@"
	debian_extract . debs/*.deb
	rm -r debs
}

# debian_exec TREE PROGRAM [ARG...]: becomes a program of an unpacked tree, on that tree's libraries
debian_exec() {
	local tree=$1 program=$2 libraries
	shift 2
	libraries=$tree/usr/lib/$(uname -m)-linux-gnu
	exec "$libraries"/ld-linux-*.so.? --library-path "$libraries" "$tree/usr/bin/$program" "$@"
}
