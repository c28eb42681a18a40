"""What the preflight phases of init and join share."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from joinctl.errors import InputError, Problem
from joinctl.host import checks, images
from joinctl.host.checks import Needs
from joinctl.machine import COMPONENTS
from joinctl.manifests import images as image_names
from joinctl.manifests.etcd import etcd_pod
from joinctl.manifests.pods import static_pod
from joinctl.phases.node_run import NodeRun
from joinctl.versions import NEWEST, OLDEST
from joinctl.wants import Json

_KUBELET_PORT, _ETCD_PORTS, _OTHER_PORTS = 10250, (2379, 2380), (10257, 10259)


def patched_pods(run: NodeRun, etcd_image: str = "") -> dict[str, Json]:
    """The static pods as they will be written. Every mistake in them or in the kubelet's settings is raised at once."""
    problems: list[Problem] = list(_untested(run))
    pods = {component: static_pod(component, run.cp) for component in COMPONENTS if run.control_plane}
    if run.control_plane and run.cluster.etcd.stacked:
        pods["etcd"] = etcd_pod(run.cp, image=etcd_image)
    for component, pod in pods.items():
        try:
            pods[component], found = run.patched(component, pod)
            problems += found
        except InputError as error:
            problems += error.problems
    try:
        problems += run.kubelet.problems if run.has_node else ()
    except InputError as error:
        run.require([*problems, *error.problems], InputError)
        raise
    run.require(problems, InputError)
    return pods


def basic_needs(run: NodeRun) -> Needs:
    """What can be checked before anything is known of the cluster."""
    return Needs(
        node_name=run.node.name,
        cri_socket=run.node.cri_socket,
        control_plane=run.control_plane,
        version=run.expected_version(),
        kubelet_version=run.kubelet_version,
        ipv4=False,
        cgroup_driver="",
    )


def needs(run: NodeRun, *, own: bool, own_data: bool, absent: Iterable[Path], url: str) -> Needs:
    """With `own`, the ports and files in the way are from an earlier try of this same job."""
    networking, etcd = run.cluster.networking, run.cluster.etcd.stacked if run.control_plane else None
    subnets = tuple(filter(None, map(str.strip, f"{networking.service_subnet},{networking.pod_subnet}".split(","))))
    ports = [int(run.kubelet.setting("port", "port", str(_KUBELET_PORT)))]
    manifests = [*COMPONENTS, *(["etcd"] if etcd else [])] if run.control_plane else []
    if run.control_plane:
        ports += [run.cp.port, *_OTHER_PORTS, *(_ETCD_PORTS if etcd else ())]
    data = (Path(etcd.data_dir),) if etcd else ()
    return replace(
        basic_needs(run),
        version=run.cluster.version,
        ports=() if own else tuple(ports),
        absent_files=() if own else (*absent, *map(run.layout.manifest, manifests)),
        empty_directories=() if own_data else data,
        urls=tuple(dict.fromkeys((url, run.cp.local_url) if run.control_plane else (url,))),
        subnets=subnets if run.control_plane else (),
        ipv4=any(":" not in subnet for subnet in subnets),
        ipv6=any(":" in subnet for subnet in subnets),
        cgroup_driver=run.kubelet.setting("cgroup-driver", "cgroupDriver", "cgroupfs"),
        pause_image=image_names.pause(run.cluster),
        data_directories=(run.layout.kubelet, *data),
    )


def pull_images(run: NodeRun, pods: dict[str, Json], also: Iterable[str] = ()) -> None:
    """Those of the pods as patched, since a patch may name another image."""
    containers = (
        entry
        for pod in pods.values()
        for kind in ("initContainers", "containers")
        for entry in pod["spec"].get(kind) or []
    )
    wanted = list(dict.fromkeys([*(container["image"] for container in containers), *also]))
    if wanted:
        policy, serial = run.node.image_pull_policy, bool(run.node.image_pull_serial)
        run.require(images.pull_missing(run.node.cri_socket, wanted, policy=policy, serial=serial, changes=run.changes))


def require_root(run: NodeRun) -> None:
    """Checked apart and first, because without root the other checks cannot even read what they need."""
    run.require(checks.check_root())


def _untested(run: NodeRun) -> Iterator[Problem]:
    version = run.cluster.version
    tested = f"joinctl is tested with {OLDEST.major}.{OLDEST.minor} to {NEWEST.major}.{NEWEST.minor}"
    if not OLDEST.series <= version.series <= NEWEST.series:
        newer = version.series > NEWEST.series
        fix = "" if newer else "upgrade the cluster, or use the kubeadm of its version"
        yield Problem(
            code="KubernetesVersion", cause=f"Kubernetes {version} is untested: {tested}", fix=fix, warning=newer
        )
