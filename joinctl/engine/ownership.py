"""Who may use a file, besides what its mode says: its owner, its group, its ACL and its security label."""

import errno
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

LABEL = "security.selinux"
_ACL = "system.posix_acl_access"
# Not security.ima, .evm or .capability, which vouch for the old content.
_KEPT = (LABEL, "security.SMACK64", "system.", "user.")


@dataclass(frozen=True, kw_only=True)
class Owner:
    uid: int
    gid: int
    attributes: Mapping[str, bytes] = field(default_factory=dict, hash=False)  # The extended ones.


def of(path: Path) -> Owner:
    """That of a link's target."""
    status = path.stat()
    return Owner(uid=status.st_uid, gid=status.st_gid, attributes=attributes(path))


def attributes(path: Path) -> dict[str, bytes]:
    try:
        return {name: os.getxattr(path, name) for name in os.listxattr(path) if name.startswith(_KEPT)}
    except OSError as error:
        if error.errno in (errno.ENOENT, errno.ENOTSUP):
            return {}
        raise


def give(path: Path, owner: Owner) -> None:
    """Sets only what differs, since a file system may refuse even a call that changes nothing."""
    has = of(path)
    if _ACL in has.attributes and _ACL not in owner.attributes:  # It came from the folder's default ACL.
        os.removexattr(path, _ACL)
    for name, value in owner.attributes.items():
        if has.attributes.get(name) != value:
            os.setxattr(path, name, value)
    if (has.uid, has.gid) != (owner.uid, owner.gid):
        os.chown(path, owner.uid, owner.gid)
