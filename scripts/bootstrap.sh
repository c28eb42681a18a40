# Sourced by the other scripts. Changes to the checkout, and puts a Python environment with joinctl and its
# development tools first on PATH. As root, on Debian and Ubuntu, it also installs the system packages that are missing.

cd "$(dirname "${BASH_SOURCE[0]}")/.."
PATH=$PATH:/usr/sbin:/sbin

# The same choice as in lab/cache.py.
if [[ ${JOINCTL_LAB_CACHE:-} ]]; then
  cache=$(realpath -m "$JOINCTL_LAB_CACHE")
elif ((EUID == 0)); then
  cache=/var/cache/joinctl-lab
else
  cache=${XDG_CACHE_HOME:-$HOME/.cache}/joinctl-lab
fi

install_system_packages() {
  local pair packages=()
  for pair in debootstrap:debootstrap ip:iproute2 unshare:util-linux git:git curl:curl wget:wget python3:python3-venv; do
    command -v "${pair%:*}" >/dev/null || packages+=("${pair#*:}")
  done
  [[ -e /usr/share/keyrings/debian-archive-keyring.gpg ]] || packages+=(debian-archive-keyring)
  [[ -e /etc/ssl/certs/ca-certificates.crt ]] || packages+=(ca-certificates)
  python3 -c 'import ensurepip' 2>/dev/null || packages+=(python3-venv)
  ((${#packages[@]})) || return 0
  echo "setup: installing ${packages[*]}" >&2
  apt-get update -qq >&2
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${packages[@]}" >/dev/null
}

make_environment() {
  local wanted
  wanted=$(sha256sum pyproject.toml constraints.txt)
  [[ -e $environment/ready && $(<"$environment/ready") == "$wanted" ]] && return
  if ! "$python" -c 'import ensurepip, sys; sys.exit(sys.version_info < (3, 10))' 2>/dev/null; then
    echo "setup: this needs Python 3.10 or later with its venv module (python3-venv). PYTHON=... chooses one." >&2
    exit 1
  fi
  echo "setup: installing joinctl and its tools in $environment" >&2
  [[ -e $environment/ready ]] || "$python" -m venv --clear "$environment"
  "$environment/bin/python" -m pip install --quiet --disable-pip-version-check -c constraints.txt --editable '.[dev]' >&2
  rm -rf joinctl.egg-info # Under sudo it would be root's, and in the way of the user's own pip.
  echo "$wanted" >"$environment/ready"
}

if ((EUID == 0)) && command -v apt-get >/dev/null; then install_system_packages; fi
python=${PYTHON:-python3}
environment=$cache/python-$({ pwd -P; echo "$python"; } | sha256sum | cut -c1-10)
umask 022
mkdir -p "$cache"
{ flock 9; make_environment; } 9>"$cache/.python.lock"
export PATH=$environment/bin:$PATH
