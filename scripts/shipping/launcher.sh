#!/bin/sh
# joinctl @VERSION@ for @MACHINE@. After this script come its files, each compressed with gzip.
# They are unpacked once per boot, so what a power cut left half written is never run.

# Start, length and name of each.
files() {
  echo '@FILES@'
}

# Only this user and root can change the folder, or swap it by way of one above. Sticky folders allow no swap.
is_private() {
  above=$1
  while above=${above%/*} && [ "$above" ]; do set -- "$@" "$above"; done
  modes=$(stat -c '%u %A' -- "$@" /) || return
  case $modes in "$user "d????-??-*) ;; *) return 1 ;; esac
  echo "$modes" | while read -r owner mode; do
    case $owner in 0 | "$user") ;; *) exit 1 ;; esac
    case $mode in d????-??-? | d????????[tT]) ;; *) exit 1 ;; esac
  done
}

is_whole() {
  [ -O "$1" ] && files | while read -r _ _ name; do [ -f "$1/$name" ] || exit 1; done
}

unpack() {
  draft=$(mktemp -d "$1.XXXXXX") || return
  # On a noexec mount nothing counts as executable.
  touch "$draft/joinctl" && chmod 700 "$draft/joinctl" && [ -x "$draft/joinctl" ] &&
    (cd "$draft" && mkdir -p @FOLDERS@) &&
    files | {
      while read -r start length name; do
        dd if="$0" iflag=skip_bytes,count_bytes bs=1M skip="$start" count="$length" status=none |
          gzip -dc >"$draft/$name" &
        started="${started-} $!"
      done
      for job in $started; do wait "$job" || failed=1; done
      [ ! "${failed-}" ]
    } &&
    # Another start may have been quicker. Otherwise a folder in the way has lost files, as to a cleaner of /tmp.
    { mv -T "$draft" "$1" 2>/dev/null || is_whole "$1" || { rm -rf "$1" && mv -T "$draft" "$1"; }; }
  rm -rf "$draft"
  is_whole "$1"
}

# Prints the program's path.
prepare() {
  PATH=/usr/bin:/bin
  unset CDPATH started failed
  umask 077
  user=$(id -u) boot=unknown
  [ ! -r /proc/sys/kernel/random/boot_id ] || read -r boot </proc/sys/kernel/random/boot_id
  if [ "${JOINCTL_UNPACK_DIR-}" ]; then
    set -- "$JOINCTL_UNPACK_DIR"
  elif [ "$user" = 0 ]; then
    set -- /var/cache/joinctl /opt/joinctl-unpacked /run/joinctl-unpacked /tmp/joinctl-0
  else
    set -- "${XDG_CACHE_HOME:-${HOME-}/.cache}/joinctl" "/var/tmp/joinctl-$user" "/tmp/joinctl-$user"
  fi
  for place; do
    [ -d "$place" ] || mkdir -p -- "$place" 2>/dev/null
    [ ! -L "$place" ] || [ "$(stat -c %u -- "$place")" = "$user" ] || continue
    place=$(cd -P -- "$place" 2>/dev/null && pwd -P) && is_private "$place" || continue
    folder=$place/unpacked-$boot-@DIGEST@
    if ! is_whole "$folder"; then
      for old in "$place"/unpacked-*-*; do
        case $old in "$place/unpacked-$boot"-*) ;; *) rm -rf "$old" 2>/dev/null ;; esac
      done
      [ -w "$place" ] && unpack "$folder" || continue
    fi
    [ ! -x "$folder/joinctl" ] || { printf %s "$folder/joinctl" && return; }
  done
  echo "error: joinctl cannot unpack itself in $* [CannotUnpack]" >&2
  echo "  fix: set JOINCTL_UNPACK_DIR to a folder that allows programs to run, has @MEGABYTES@ MB free," >&2
  echo "       and that no other user can write, nor any folder above it" >&2
  return 1
}

is_intact() {
  PATH=/usr/bin:/bin
  if [ "$(uname -m)" != @MACHINE@ ]; then
    echo "error: this joinctl is for @MACHINE@, and this machine is $(uname -m) [CannotUnpack]" >&2
  elif [ "$(stat -L -c %s -- "$0")" != @LENGTH@ ]; then
    echo "error: $0 is cut short or changed; copy it again [CannotUnpack]" >&2
  else
    return 0
  fi
  return 1
}

# In a subshell, so that joinctl gets the caller's variables and umask as they were.
_joinctl=$(is_intact && prepare) || exit 1
_JOINCTL_CALLED_AS=$0 exec "$_joinctl" "$@"
exit 1
