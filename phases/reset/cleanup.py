"""cleanup-node: stops the kubelet and its pods, and deletes what init or join wrote."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from joinctl.components.kubelet import Kubelet
from joinctl.components.static_pod import StaticPod
from joinctl.config.control_plane import PODS
from joinctl.config.layout import KUBECONFIGS
from joinctl.config.model import DEFAULT_CERTIFICATES_DIR, ResetConfiguration
from joinctl.engine import events, files
from joinctl.engine.changes import Changes
from joinctl.engine.wants import Absent
from joinctl.errors import InputError, JoinctlError, Problem, Source
from joinctl.host import cri, mounts
from joinctl.inputs.installed import read_installed
from joinctl.machine import Machine
from joinctl.node.installed import Installed
from joinctl.phases.common.run import once
from joinctl.phases.reset import remains

_SYSTEM = "bin boot dev etc etc/pki etc/ssl home lib mnt opt proc root run sbin srv sys tmp usr usr/local var var/lib"


@dataclass
class Cleanup:
    config: ResetConfiguration
    machine: Machine
    changes: Changes

    @property
    def certificates_dir(self) -> Path:
        return Path(self.config.certificates_dir or DEFAULT_CERTIFICATES_DIR).absolute()

    @property
    def folders(self) -> list[Path]:
        """Those that are emptied, besides the kubelet's. Unlike that one, nothing is unmounted in them."""
        temporary = [self.machine.layout.kubernetes / "tmp"] if self.config.cleanup_tmp_dir else []
        return [self.machine.layout.manifests, self.certificates_dir, *temporary]

    def kept(self, installed: Installed) -> list[str]:
        return list(remains.kept_files(self.machine.layout, installed, [*self.folders, self.machine.layout.kubelet]))

    @once
    def runtime(self) -> cri.Runtime:
        """The kubelet's, which may be down, or run beside another such as Docker's containerd."""
        socket = self.config.cri_socket
        with suppress(JoinctlError):  # A damaged file must not keep a node from being reset.
            socket = socket or self.machine.kubelet_unit.settings().get("containerRuntimeEndpoint", "")
        return cri.Runtime(socket or cri.detect_socket())


def check(cleanup: Cleanup) -> None:
    refuse_unsafe(*cleanup.folders)
    _ = cleanup.runtime  # Several runtimes are a reason to stop, if the kubelet names none.


def refuse_unsafe(*emptied: Path) -> None:
    """A slip in a path must not empty the system, and nothing is deleted through a mount."""
    system = {Path("/", name).resolve() for name in ("", *_SYSTEM.split())}
    if wide := [Source(str(folder)) for folder in emptied if folder.resolve() in system]:
        cause, fix = "reset would empty this folder, which is the system's", "name a folder that only Kubernetes uses"
        raise InputError(*(Problem(code="UnsafeFolder", cause=cause, fix=fix, source=source) for source in wide))
    mounts.refuse_mounts(*emptied)


def cleanup_node(cleanup: Cleanup, *, leaves_etcd: bool) -> None:
    """The kubelet's folder goes last, since it holds the record that says that a reset is under way."""
    layout, changes = cleanup.machine.layout, cleanup.changes
    if not leaves_etcd and layout.manifest("etcd").exists():
        cause = "remove-etcd-member is left out, so this machine's etcd stops but stays a member, and keeps its data"
        fix = "run `joinctl etcd remove NAME` on another control plane"
        events.warn([Problem(code="EtcdMemberRemains", cause=cause, fix=fix)])
    check(cleanup)
    kept = cleanup.kept(read_installed(cleanup.machine, cleanup.certificates_dir))
    stop_kubelet(cleanup.machine, changes)
    with only_warning():
        # An extra pod that is killed cannot give up what it holds, such as a virtual IP.
        for name in (path.stem for path in files.entries(layout.manifests) if path.stem not in PODS):
            for pod in StaticPod.all_named(cleanup.machine, cleanup.runtime, name):
                changes.act(f"stop {pod.pod_name}", pod.stop)
        if cleanup.runtime.pods():
            changes.act("stop and remove all pods", cleanup.runtime.remove_pods)
    if points := mounts.below(layout.kubelet):
        unmount = partial(mounts.unmount_below, layout.kubelet, cleanup.config.unmount_flags)
        changes.act(f"unmount all that is mounted in {layout.kubelet}", unmount, detail="\n".join(map(str, points)))
    for path in remains.kubelet_state(layout):
        _remove_state(path, cleanup)
    kubeconfigs = [layout.kubeconfig(name) for name in KUBECONFIGS]
    results = [layout.run / "init.json", layout.run / "join.json"]  # They would tell a script that all is well.
    gone = (*kubeconfigs, *map(files.draft_of, kubeconfigs), *results, layout.unit_drop_in, layout.supplement_drop_in)
    changes.apply(*(Absent(path=file) for file in remains.secret_files(layout)))
    changes.apply(*(Absent(path=file) for file in (*gone, *reversed(layout.approver))))
    cleanup.machine.kubelet_unit.reload(changes)
    for folder in (*cleanup.folders, layout.kubelet):
        if files.entries(folder):
            changes.act(f"empty {folder}", partial(mounts.empty, folder))
    for sentence in kept:
        events.note(sentence)
    events.note("left as they are: CNI configuration, packet filter rules, images, and users' own kubeconfig files")


def _remove_state(path: Path, cleanup: Cleanup) -> None:
    """A disk that is mounted on one of the kubelet's folders is the operator's, and stays."""
    if not path.is_symlink() and (points := mounts.below(path)):
        unmount = partial(mounts.unmount_below, path, cleanup.config.unmount_flags)
        cleanup.changes.act(f"unmount all that is mounted in {path}", unmount, detail="\n".join(map(str, points)))
    if path.is_symlink() or path.resolve() not in mounts.below(path.parent):
        cleanup.changes.act(f"remove {path}", partial(mounts.remove, path))
    elif files.entries(path):
        cleanup.changes.act(f"empty {path}", partial(mounts.empty, path))


def stop_kubelet(machine: Machine, changes: Changes) -> None:
    if machine.systemd.show("kubelet", "ActiveState")["ActiveState"] not in ("", "inactive", "failed"):
        changes.act("stop the kubelet", Kubelet(machine).stop)


@contextmanager
def only_warning() -> Iterator[None]:
    """As with kubeadm, a runtime that is down stops nothing: that is often why a node is being reset."""
    try:
        yield
    except cri.CriError as error:
        events.warn(error.problems)
