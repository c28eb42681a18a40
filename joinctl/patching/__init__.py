"""kubeadm's `--patches`: the same files and results, and for each field the line that set it."""

from joinctl.patching.files import PatchFile
from joinctl.patching.names import TARGETS
from joinctl.patching.patch_set import Patched, PatchSet

__all__ = ["TARGETS", "PatchFile", "PatchSet", "Patched"]
