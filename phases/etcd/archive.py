"""What an archive has besides the snapshot: all from which a new machine can be made this control plane."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from joinctl.change import guards
from joinctl.change.decide.adopt import as_installed
from joinctl.change.rotation import copies
from joinctl.config.layout import KUBECONFIGS
from joinctl.engine import disk, files
from joinctl.engine.wants import File, Json, parsed
from joinctl.errors import PreflightError, Problem, Source
from joinctl.etcd.backup import MOST_FILE_BYTES
from joinctl.host import kubelet_unit, systemd
from joinctl.inputs import observe
from joinctl.kubelet import flags
from joinctl.machine import Machine
from joinctl.manifests import named
from joinctl.node import compare
from joinctl.node.plan import NodePlan
from joinctl.node.remembered import Remembered
from joinctl.phases.common.report import Report
from joinctl.pki import shared
from joinctl.pki.certificates import CATALOG


def contents(machine: Machine) -> tuple[Remembered, list[File], list[File]]:
    """The node's record, the control plane's files and the kubelet's.

    The record is what `adopt` would store, so that hand edits and a node of kubeadm's are covered.
    """
    observed, report = observe.live(machine), Report()
    if "etcd" not in (installed := observed.installed).pods:
        cause, fix = "--with-pki needs a control plane whose etcd is a static pod", "run it on one, or leave it out"
        raise PreflightError(Problem(code="EtcdNotHere", cause=cause, fix=fix))
    guards.check_node(observed, report)
    spec, plan = as_installed(observed, report)
    record = replace(compare.remember(plan, installed), spec=spec.at(installed.endpoint))
    return record, carried(plan), of_kubelet(plan)


def made_anew(plan: NodePlan) -> set[Path]:
    """The certificates and kubeconfigs that a new machine makes for itself."""
    return {
        *map(plan.host.layout.kubeconfig, KUBECONFIGS),
        *(path for name in plan.certificates for path in CATALOG[name].paths(plan.cp)),
    }


def carried(plan: NodePlan) -> list[File]:
    """The shared keys and the retired ones, the files that the components read, and the other static pods."""
    read = (path for component, pod in plan.pods.items() for path in named.files_of(component, pod, files.read))
    retired = files.entries(Path(plan.cp.cluster.certificates_dir, copies.FOLDER))
    paths = {*shared.paths(plan.cp.cluster).values(), *retired, *read, *_other_pods(plan)} - made_anew(plan)
    # Keys come first, so that a restore that is cut short never leaves what looks like an external CA.
    return [_file(path) for path in sorted(paths, key=lambda path: (path.suffix != ".key", path)) if path.is_file()]


def of_kubelet(plan: NodePlan) -> list[File]:
    """The env files and configuration files that the kubelet's unit reads, and that joinctl does not write."""
    unit, layout = plan.host.unit, plan.host.layout
    layers = (
        *systemd.Systemd().environment("kubelet", files.read).values(),
        *unit.config_drop_ins,
        *filter(None, [unit.config]),
    )
    providers = flags.last(kubelet_unit.KubeletUnitFiles().effective_flags(), "image-credential-provider-config")
    paths = {Path(providers), *(Path(source.name) for _, source in layers)}
    return [
        _file(path)
        for path in sorted(paths - {layout.kubelet_flags, *layout.supplement})
        if path.is_absolute() and path.is_file() and not any(map(path.is_relative_to, systemd.UNIT_PATH))
    ]


def _other_pods(plan: NodePlan) -> Iterator[Path]:
    """Their manifests, and the settings that they mount from /etc, such as a load balancer's."""
    folder = plan.host.layout.manifests
    taken = [folder, *(path for pod in plan.pods.values() for path in _host_paths(pod))]
    for manifest in (path for path in files.entries(folder) if path.is_file() and not path.name.startswith(".")):
        pod = parsed(files.read(manifest) or b"")
        # A stray copy of a component's manifest would compete with the one that the restore writes.
        if isinstance(pod, dict) and pod.get("kind") == "Pod" and _get(pod, "metadata", "name") not in tuple(plan.pods):
            yield manifest
            for mounted in _host_paths(pod):
                if mounted.is_relative_to("/etc") and not any(path.is_relative_to(mounted) for path in taken):
                    found = (path for path in (mounted, *mounted.rglob("*")) if path.is_file())
                    yield from (path for path in found if path.stat().st_size <= MOST_FILE_BYTES)


def _host_paths(pod: Json) -> list[Path]:
    volumes = _get(pod, "spec", "volumes")
    paths = (_get(volume, "hostPath", "path") for volume in (volumes if isinstance(volumes, list) else ()))
    return [Path(path) for path in paths if isinstance(path, str) and ".." not in Path(path).parts]


def _get(value: object, *keys: str) -> object:
    """Nothing has validated another static pod's manifest."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _file(path: Path) -> File:
    if path.stat().st_size > MOST_FILE_BYTES:
        cause = f"the control plane reads this file, and an archive takes none of over {MOST_FILE_BYTES >> 20} MiB"
        fix = "take a plain snapshot, and keep the keys and this file by other means"
        raise PreflightError(Problem(code="InputTooLarge", cause=cause, fix=fix, source=Source(str(path))))
    found, place = disk.Disk().look(path), path.resolve() if ".." in path.parts else path
    return File(path=place, content=found.content or b"", mode=found.mode & 0o777, owner=found.owner, opaque=True)
