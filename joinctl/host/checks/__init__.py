"""The preflight checks of this machine. Those that kubeadm has too carry kubeadm's names."""

from joinctl.host.checks.needs import Needs
from joinctl.host.checks.run import check
from joinctl.host.checks.system import check_root
from joinctl.host.checks.vacancy import check_ports

__all__ = ["Needs", "check", "check_ports", "check_root"]
