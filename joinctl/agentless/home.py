"""Where a control plane without an agent keeps its files."""

import hashlib
import os
import shlex
from dataclasses import dataclass
from pathlib import Path

from joinctl.config.layout import Layout


@dataclass(frozen=True, kw_only=True)
class Home(Layout):
    """Without a `data_dir`, certificates, kubeconfigs and etcd's data are where kubeadm has them."""

    data_dir: Path | None = None

    @classmethod
    def at(cls, data_dir: Path | None) -> "Home":
        if data_dir is None:
            return cls(unfinished=Path("/var/lib/joinctl/unfinished.json"))
        own = data_dir / ".joinctl"
        return cls(data_dir=data_dir, kubernetes=data_dir, kubelet=own, run=own, unfinished=own / "unfinished.json")

    @property
    def root(self) -> Path:
        return self.data_dir or self.private

    @property
    def private(self) -> Path:
        """joinctl's own books."""
        return self.unfinished.parent

    @property
    def state(self) -> Path:
        return self.private / "control-plane.json"

    @property
    def renewal(self) -> Path:
        """The journal of a renewal that has not ended."""
        return self.private / "renewal.json"

    @property
    def manifests(self) -> Path:
        """Never a kubelet's folder, or one that is started later would run everything a second time."""
        return self.root / "manifests"

    @property
    def logs(self) -> Path:
        return self.root / "logs"

    def log(self, name: str) -> Path:
        return self.logs / f"{name}.log"

    @property
    def unit_prefix(self) -> str:
        """It follows from the path, so a copy of a data directory never takes the original's units for its own."""
        if self.data_dir is None:
            return "joinctl"
        return f"joinctl-{hashlib.sha256(os.fsencode(self.data_dir)).hexdigest()[:10]}"

    def command(self, words: str) -> str:
        """A joinctl command line that is about this control plane."""
        return f"joinctl {words}" + (f" --data-dir {shlex.quote(str(self.data_dir))}" if self.data_dir else "")
