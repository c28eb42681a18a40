"""All that depends on a version of Kubernetes or etcd. Other code asks questions here, and compares no versions."""

from joinctl.releases.entry import Release
from joinctl.releases.table import RELEASES, release
from joinctl.versions import Version

__all__ = ["RELEASES", "Release", "Version", "release"]
