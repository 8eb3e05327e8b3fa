# Sourced by the other scripts: installs what they need on Debian or Ubuntu, and notes what cannot be had.

data_folder=${XDG_DATA_HOME:-$HOME/.local/share}/dissent
left_out=()

say() { printf '\n== %s\n' "$*" >&2; }

fail() {
    printf 'error: %s\n' "$*" >&2
    exit 1
}

has() { command -v "$1" >/dev/null; }

as_root() { if ((EUID == 0)); then "$@"; else sudo "$@"; fi; }

is_installed() { [[ $(dpkg-query --show --showformat='${db:Status-Status}' "$1" 2>/dev/null) == installed ]]; }

# Ubuntu lacks some of Debian's packages, or has only a snap under their names.
is_available() { LC_ALL=C apt-cache policy "$1" | grep 'Candidate: [0-9]' | grep -v snap >/dev/null; }

install_packages() {
    local package missing=() available=()
    has apt-get || fail "this script is for Debian and Ubuntu; elsewhere install the likes of: $*"
    for package; do is_installed "$package" || missing+=("$package"); done
    ((${#missing[@]})) || return 0
    say "Missing packages: ${missing[*]}"
    as_root apt-get -qq update
    for package in "${missing[@]}"; do
        if is_available "$package"; then available+=("$package"); else left_out+=("$package (not in this distribution)"); fi
    done
    as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends "${available[@]}" >/dev/null
}

# install_environments FOLDER PACKAGE…: each gets an environment of its own, as they pin different versions of LLVM and
# of the SPIRV-Tools.
install_environments() {
    local folder=$data_folder/$1 package name
    shift
    for package; do
        name=${package%%=*}
        if compgen -G "$folder/$name/conda-meta/$name-[0-9]*.json" >/dev/null; then
            continue
        elif ! has micromamba; then
            left_out+=("$name (from conda-forge; needs micromamba)")
            continue
        fi
        say "Missing from conda-forge: $name; installing it in $folder/$name"
        micromamba create --quiet --yes --prefix "$folder/$name" --override-channels --channel conda-forge "$package" ||
            left_out+=("$name (micromamba could not install it)")
    done
}

is_left_out() { [[ " ${left_out[*]}" == *" $1 ("* ]]; }

has_rust() { has cargo && printf '%s\n' "$1" "$(cargo --version 2>/dev/null | cut -d' ' -f2)" | sort --version-sort --check=quiet; }

# Distributions' own compilers are too old.
install_rust() {
    local version
    version=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
    install_packages build-essential ca-certificates
    has_rust "$version" || PATH=$data_folder/tools/rust/bin:${CARGO_HOME:-$HOME/.cargo}/bin:$PATH
    has_rust "$version" && return
    say "Missing: Rust $version"
    if ! has rustup && has micromamba; then
        install_environments tools "rust=$version"
    else
        has rustup || install_packages rustup
        has rustup || fail "install Rust $version or newer (https://rustup.rs), and run this again"
        rustup toolchain install "$version" --profile minimal --component clippy,rustfmt
        export RUSTUP_TOOLCHAIN=$version
    fi
    has_rust "$version" || fail "could not install Rust $version; see https://rustup.rs"
}

install_drivers() {
    # The tests know these versions' bugs.
    local newer=(mesa-lavapipe=26.2 spirv-tools=2026.4 pocl-cpu=7.1)
    [[ $(uname -m) != x86_64 ]] || newer+=(intel-opencl-rt=2026.2)
    install_packages libvulkan1 mesa-vulkan-drivers chromium-common ocl-icd-libopencl1 spirv-tools libllvm15 libllvm19
    install_environments drivers "${newer[@]}"
}

name_what_is_left_out() {
    ((${#left_out[@]})) || return 0
    say "Left out:"
    printf '   %s\n' "${left_out[@]}" >&2
}
