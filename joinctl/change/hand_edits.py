"""Tells a hand edit of a node's files from a setting that the node has yet to follow."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from joinctl import documents
from joinctl.change import adoption
from joinctl.config.model import ClusterConfiguration, EtcdSettings, LocalEtcd
from joinctl.engine.wants import File, Json, Reader, parsed
from joinctl.kubelet import flags
from joinctl.manifests import reading
from joinctl.node import compare, merging
from joinctl.node.adopted import KUBELET_FLAGS, Adopted, as_command
from joinctl.node.installed import Installed
from joinctl.node.merging import Difference
from joinctl.node.plan import NodePlan, plan
from joinctl.node.settings import ClusterSettings
from joinctl.objects import kubelet_config
from joinctl.schema.retyping import retype

# Each tool writes these by itself, for as long as a release wants them.
TOOLS_FLAGS = (*compare.IDLE_FLAGS, "container-runtime-endpoint")


def lost(path: Path, new: NodePlan, base: NodePlan, read: Reader) -> list[Difference]:
    """What the file of `new` would undo of the differences between the installed file and that of `base`."""
    had, held, asked = (
        _content(data, path, new) for data in (_planned(base, path), read(path) or b"", _planned(new, path))
    )
    return list(merging.differences(merging.merged(had, held, asked), asked))


def provable(base: NodePlan, written: dict[str, str]) -> set[Path]:
    """The files that joinctl last wrote just as `base` has them, so that any difference is a hand edit.

    No setting of the cluster reaches the kubelet's flags, so a difference in those always is one.
    """
    same = {Path(file) for file, digest in compare.written(base).items() if written.get(file) == digest}
    return same | {base.host.layout.kubelet_flags}


def kept(base: NodePlan, files: set[Path], read: Reader) -> Adopted:
    """The hand edits in these files, for a `base` that holds no adopted edit. A broken file has none to keep."""

    def is_whole(path: Path, target: str) -> bool:
        content = _content(read(path) or b"", path, base)
        return bool(reading.container(content, target) if target in base.pods else read(path) and content)

    targets = [target for path, target in targets_by_file(base).items() if path in files and is_whole(path, target)]
    return adoption.file_edits(base, read, targets)


def caught_up(base: NodePlan, installed: Installed, read: Reader, is_outdated: Callable[[Path], bool]) -> Reader:
    """Reads each file as it would be with the settings and patches of `base`, for when its origin is not known.

    A setting that a file lacks is wanted. Another value for it is replaced only if the file `is_outdated`, that is,
    older than the settings. What is left over may be a hand edit, or a setting that was removed.
    """
    members, host = compare.members_of(installed, base.settings), replace(base.host, ca_directories=())
    bare = plan(base.spec.unpatched(), _without_settings(base.settings), host, members)

    def follow(path: Path) -> bytes | None:
        data, target = read(path), targets_by_file(base).get(path, "")
        held = compare.pod_from(data or b"", base.cp.cluster.version) if target in base.pods else parsed(data or b"")
        if not (isinstance(held, dict) and target in bare.unpatched):
            return data
        # A command with a word that is no flag is merged whole, which would hide its edits.
        is_plain = all(word.startswith("--") for word in reading.container(held, target).get("command", [])[1:])
        configured, patched = base.unpatched[target], base.patched[target].value
        held = merging.merged(bare.unpatched[target], configured, held, yielding=not (is_plain and is_outdated(path)))
        held = merging.merged(configured, patched, held, yielding=not is_plain or bool(installed.remembered))
        return documents.dump(held).encode()

    return follow


def targets_by_file(found: NodePlan) -> dict[Path, str]:
    layout = found.host.layout
    kubelet = {layout.kubelet_config: "kubeletconfiguration", layout.kubelet_flags: KUBELET_FLAGS}
    return {layout.manifest(name): name for name in found.pods} | kubelet


def _without_settings(settings: ClusterSettings) -> ClusterSettings:
    """With only what makes the cluster the one that it is."""
    cluster, default = settings.configuration, ClusterConfiguration()
    local = cluster.etcd.stacked
    cluster = replace(
        cluster,
        api_server=default.api_server,
        controller_manager=default.controller_manager,
        scheduler=default.scheduler,
        image_repository=default.image_repository,
        etcd=EtcdSettings(local=LocalEtcd(data_dir=local.data_dir)) if local else default.etcd,
    )
    return ClusterSettings(configuration=cluster, kubelet=kubelet_config.shared(cluster, None))


def _planned(found: NodePlan, path: Path) -> bytes:
    wants = (want for part in compare.components(found) for want in compare.wanted(found, part, lambda _: None))
    return next((want.content for want in wants if isinstance(want, File) and want.path == path), b"")


def _content(data: bytes, path: Path, found: NodePlan) -> Json:
    """As the release of `found` reads it, and without what the tools write by themselves."""
    layout, version = found.host.layout, found.cp.cluster.version
    if path == layout.kubelet_flags:
        return as_command([flag for flag in flags.in_env_file(data) if flag.name not in TOOLS_FLAGS])
    if path.parent == layout.manifests:
        return compare.pod_from(data, version) or {}
    fields = value.items() if isinstance(value := parsed(data), dict) else ()
    own = {key: item for key, item in fields if key not in adoption.OWN_FIELDS}
    return retype("KubeletConfiguration", own, version, keep_unknown=True)
