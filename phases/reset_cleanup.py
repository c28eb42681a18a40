"""cleanup-node: stops the kubelet and its pods, and deletes what init or join wrote."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from joinctl import events
from joinctl.errors import InputError, Problem, Source
from joinctl.host import files, mounts
from joinctl.host.cri import CriError
from joinctl.phases.reset_run import ResetRun
from joinctl.wants import Absent

KUBECONFIGS = ("admin", "super-admin", "kubelet", "bootstrap-kubelet", "controller-manager", "scheduler")
_SYSTEM = "bin boot dev etc etc/pki etc/ssl home lib mnt opt proc root run sbin srv sys tmp usr usr/local var var/lib"


def folders(run: ResetRun) -> list[Path]:
    """Those that are emptied, besides the kubelet's. Unlike that one, nothing is unmounted in them."""
    temporary = [run.layout.kubernetes / "tmp"] if run.config.cleanup_tmp_dir else []
    return [run.layout.manifests, run.certificates_dir, *temporary]


def refuse_unsafe(*emptied: Path) -> None:
    """A slip in a path must not empty the system, and nothing is deleted through a mount."""
    system = {Path("/", name).resolve() for name in ("", *_SYSTEM.split())}
    if wide := [Source(str(folder)) for folder in emptied if folder.resolve() in system]:
        cause, fix = "reset would empty this folder, which is the system's", "name a folder that only Kubernetes uses"
        raise InputError(*(Problem(code="UnsafeFolder", cause=cause, fix=fix, source=source) for source in wide))
    mounts.refuse_mounts(*emptied)


def cleanup_node(run: ResetRun) -> None:
    layout = run.layout
    if "remove-etcd-member" not in run.chosen and layout.manifest("etcd").exists():
        cause = "remove-etcd-member is left out, so this machine's etcd stops but stays a member, and keeps its data"
        fix = "run `joinctl etcd remove NAME` on another control plane"
        events.warn([Problem(code="EtcdMemberRemains", cause=cause, fix=fix)])
    refuse_unsafe(*folders(run))
    run.stop_kubelet()
    _remove_pods(run)
    if points := mounts.below(layout.kubelet):
        unmount = partial(mounts.unmount_below, layout.kubelet, run.config.unmount_flags)
        run.changes.act(f"unmount all that is mounted in {layout.kubelet}", unmount, detail="\n".join(map(str, points)))
    for folder in (*folders(run), layout.kubelet):
        if files.entries(folder):
            run.changes.act(f"empty {folder}", partial(mounts.empty, folder))
    kubeconfigs = [layout.kubeconfig(name) for name in KUBECONFIGS]
    results = [layout.run / "init.json", layout.run / "join.json"]  # They would tell a script that all is well.
    run.changes.apply(*(Absent(path=file) for file in (*kubeconfigs, *map(files.draft_of, kubeconfigs), *results)))
    events.note("left as they are: CNI configuration, packet filter rules, images, and users' own kubeconfig files")


def _remove_pods(run: ResetRun) -> None:
    """As with kubeadm, a runtime that is down only warns: that is often why a node is being reset."""
    try:
        run.changes.act("stop and remove all pods", run.runtime.remove_pods)
    except CriError as error:
        run.require(replace(problem, warning=True) for problem in error.problems)
