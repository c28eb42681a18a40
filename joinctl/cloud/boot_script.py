"""The script that a node runs at first boot. It holds no secret, and stays on the node to be run again."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from shlex import quote

from joinctl.cloud.user_data import HOME, SCRIPT, SECRETS, CarriedFile

PROGRAM = PurePosixPath("/usr/local/bin/joinctl")

_START = f"""#!/bin/sh
set -eu
PATH=$PATH:{PROGRAM.parent}
fail() {{ echo "error: $1" >&2; exit "$2"; }}
mkdir -p {SECRETS}
chmod 700 {HOME} {SECRETS}
"""

# An image may have any one of the three. The URL may be signed, so it is on no command line.
_INSTALL = """download() {{
  if command -v curl >/dev/null; then
    sed 's/[\\\\"]/\\\\&/g; s/.*/url = "&"/' | curl -q -fsSLg -K - --connect-timeout 30 -y 30
  elif command -v python3 >/dev/null; then
    python3 -I -c 'import shutil, sys, urllib.request as r
try: shutil.copyfileobj(r.urlopen(sys.stdin.read(), timeout=30), sys.stdout.buffer)
except Exception as error: sys.exit(f"download: {{error}}")'
  else
    wget -q -t 1 -T 30 -i - -O -
  fi
}}
matches() {{ [ -f "$1" ] && [ "$(sha256sum <"$1")" = "{sha256}  -" ]; }}
if ! matches {program}; then
  touch {program}.new || fail 'cannot write {program}; put joinctl in the image instead [FileAccess]' 1
  for pause in 1 2 4 8 15 30 0; do
    printf %s {url} | download >{program}.new && break
    rm -f {program}.new
    [ $pause != 0 ] || fail 'cannot download joinctl [DownloadFailed]' 5
    sleep $pause
  done
  matches {program}.new || {{ rm {program}.new; fail 'the download has another SHA-256 [ChecksumMismatch]' 4; }}
  chmod 755 {program}.new
  mv {program}.new {program}
fi
"""

# A finished node needs no secret, so a command that fails is left for joinctl to judge.
_FETCH = f"""fetch() {{
  for pause in 1 2 4 0; do
    (umask 077; timeout 120 sh -ec "$2" </dev/null >{SECRETS}/$1) && [ -s {SECRETS}/$1 ] && return
    rm -f {SECRETS}/$1
    sleep $pause
  done
  echo "warning: the command for $1 failed or printed nothing [SecretCommandFailed]" >&2
}}
"""

# Without the key, init would take the certificate for that of an external CA.
_PLACE_CA = f"""pki={{folder}}
[ ! -e "$pki/ca.crt" ] || [ "$(cat "$pki/ca.crt")" = "$(cat {HOME}/ca.crt)" ] ||
  fail "$pki/ca.crt is not the CA that the other nodes expect; run joinctl reset [OtherCA]" 2
if [ ! -e "$pki/ca.crt" ] || [ ! -e "$pki/ca.key" ]; then
  [ -e {SECRETS}/ca.key ] || fail 'the key of the CA is missing [CAKeyMissing]' 3
  install -D -m 600 {SECRETS}/ca.key "$pki/ca.key"
  install -m 644 {HOME}/ca.crt "$pki/ca.crt"
fi
"""

_CHOOSE = f"""carried() {{ if [ -e {SECRETS}/$1 ]; then echo {SECRETS}/$1; else echo {HOME}/$1; fi; }}
"""


@dataclass(frozen=True, kw_only=True)
class Download:
    url: str
    sha256: str


@dataclass(frozen=True, kw_only=True)
class Boot:
    """`secret_copies` maps a flag to a file carried twice: with its secrets, and without them for later runs."""

    arguments: Sequence[str]
    secret_copies: Mapping[str, str] = field(default_factory=dict)
    commands: Mapping[str, str] = field(default_factory=dict)  # A secret's file name, and what prints it.
    download: Download | None = None
    ca_folder: str | None = None
    placed: Mapping[PurePosixPath, PurePosixPath] = field(default_factory=dict)  # Where each carried file belongs.


def boot_script(boot: Boot) -> CarriedFile:
    parts = [_START]
    if boot.download:
        parts.append(_INSTALL.format(program=PROGRAM, url=quote(boot.download.url), sha256=boot.download.sha256))
    else:
        missing = "joinctl is not on this image; make the user data with --install-from [NotInstalled]"
        parts.append(f"command -v joinctl >/dev/null || fail '{missing}' 2\n")
    if boot.commands:
        parts += [_FETCH, *(f"fetch {name} {quote(command)}\n" for name, command in boot.commands.items())]
    if boot.ca_folder:
        parts.append(_PLACE_CA.format(folder=quote(boot.ca_folder)))
    for carried, target in boot.placed.items():  # After a success they are gone, so a rerun undoes no later change.
        parts.append(f"[ ! -e {carried} ] || install -D -T -m 600 {carried} {quote(str(target))}\n")
    if boot.secret_copies:
        parts.append(_CHOOSE)
    workflow, *arguments = map(quote, boot.arguments)
    secret_copies = [f'{flag}="$(carried {name})"' for flag, name in boot.secret_copies.items()]
    command = " \\\n  ".join([f"{PROGRAM if boot.download else 'joinctl'} {workflow}", *secret_copies, *arguments])
    parts.append(f"{command}\nrm -rf {SECRETS}\n")
    return CarriedFile(SCRIPT, "".join(parts).encode(errors="surrogateescape"))
