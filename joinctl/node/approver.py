"""The timer that runs `joinctl certs approve` on a control plane, where kubelets ask for their serving certificates."""

from collections.abc import Sequence

from joinctl.config.layout import Layout
from joinctl.engine.wants import Absent, File, Link, Want
from joinctl.units.words import quoted

_SERVICE = """\
[Unit]
Description=Approve the kubelets' requests for serving certificates
ConditionPathExists={admin}

[Service]
Type=oneshot
ExecStart={command} certs approve
TimeoutStartSec=2min
# The journal gets what it says, and no line for each start.
SyslogLevel=notice
LogLevelMax=notice
"""
# It starts and stops with the kubelet, which restarts whenever the setting changes.
_TIMER = """\
[Unit]
Description=Look for kubelets' requests for serving certificates
PartOf=kubelet.service

[Timer]
OnActiveSec=5s
OnUnitInactiveSec=20s
AccuracySec=1s
"""


def files(layout: Layout, program: Sequence[str] | None) -> list[Want]:
    """Without a `program`, what removes them."""
    service, timer, link = layout.approver
    if program is None:
        return [Absent(path=path) for path in (link, timer, service)]
    text = _SERVICE.format(admin=layout.kubeconfig("admin"), command=" ".join(map(quoted, program)))
    units = ((service, text), (timer, _TIMER))
    made = (File(path=path, content=content.encode(), mode=0o644, opaque=True) for path, content in units)
    return [*made, Link(path=link, target=timer)]
