"""Versions, and the range of Kubernetes that joinctl has run with. What each one does is in `joinctl.releases`."""

from joinctl.releases import RELEASES, Version, release

__all__ = ["NEWEST", "OLDEST", "TESTED", "Version", "nearest_tested"]

TESTED = tuple(entry.basis for entry in RELEASES if entry.ran)
OLDEST, NEWEST = TESTED[0], TESTED[-1]


def nearest_tested(version: Version) -> Version:
    """The release whose tables stand in for `version`."""
    return release(version).basis
