# shellcheck shell=bash
# Sourced by the scripts that install Debian packages.

as_root() {
    if [[ $(id -u) == 0 ]]; then "$@"; else sudo "$@"; fi
}

# Prints those of the packages that are not installed.
apt_missing() {
    local package
    for package; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || echo "$package"
    done
}

# Refreshes apt's lists, once in a script.
apt_update() {
    [[ ${apt_updated:-} ]] && return
    # An old release often names a source that has gone, and the others may still have all we need.
    as_root apt-get -qq update || echo "warning: going on with the package lists that apt has" >&2
    apt_updated=1
}

# Whether all of the packages are installed, or can be.
apt_offers() {
    [[ $(apt_missing "$@") ]] || return 0
    apt_update
    apt-get -qq install --simulate --no-install-recommends "$@" >/dev/null 2>&1 || return
    # The lists of a release whose support has ended, such as Debian 11, can name files that are gone.
    # Without locking, another apt that is running cannot make this look like such a case.
    as_root apt-get -qq -o Debug::NoLocking=1 install --download-only --no-install-recommends "$@" >/dev/null
}

# Installs those of the packages that are missing.
apt_install() {
    local missing
    mapfile -t missing < <(apt_missing "$@")
    ((${#missing[@]})) || return 0
    echo "Installing ${missing[*]}" >&2
    apt_update
    as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends "${missing[@]}" >/dev/null
}

# Prints the address of the Debian archive that this machine's apt uses.
debian_mirror() {
    local mirrors
    # shellcheck disable=SC2016 # apt expands the field.
    mirrors=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian')
    if [[ -z $mirrors ]]; then
        echo "error: apt knows no Debian archive; this needs Debian, after \`apt-get update\`" >&2
        return 1
    fi
    echo "${mirrors%%$'\n'*}"
}
