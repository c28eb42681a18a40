"""`kubelet-config`: writes this node's kubelet files, and starts nothing."""

from joinctl.errors import InputError
from joinctl.phases.node_run import NodeRun
from joinctl.wants import Directory


def write(run: NodeRun) -> None:
    run.require(run.kubelet.problems, InputError)
    run.changes.apply(Directory(path=run.layout.manifests, mode=0o700), *run.kubelet.files(run.layout))
