"""Whether a certificate command is about this node, or about a control plane without an agent."""

from typing import TYPE_CHECKING, Annotated

import typer

from joinctl.errors import PreflightError, Problem, Source

if TYPE_CHECKING:
    from joinctl.agentless.home import Home
    from joinctl.engine.disk import Disk

DataDir = Annotated[str | None, typer.Option(metavar="DIR", help="The folder of a control plane without an agent.")]


def agentless_home(data_dir: str | None, disk: "Disk") -> "Home | None":
    """That of `data_dir`. Without one, the machine's own, unless a kubelet runs the control plane here."""
    from joinctl.cli.agentless import home_of
    from joinctl.config.layout import Layout

    home = home_of(data_dir)
    exists = disk.exists(home.state) and disk.exists(home.manifest("kube-apiserver"))
    if data_dir is None:
        return home if exists and not disk.exists(Layout().manifest("kube-apiserver")) else None
    if not exists:
        cause = "there is no control plane in this folder, or it is another user's"
        fix = "give the folder that init was given as --data-dir, as the user who ran that"
        raise PreflightError(Problem(code="NotAControlPlane", cause=cause, fix=fix, source=Source(str(home.root))))
    return home
