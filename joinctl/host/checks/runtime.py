"""The container runtime: that it serves CRI, and agrees with the kubelet."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from joinctl.engine.waiting import NotYet, until
from joinctl.engine.wants import Json
from joinctl.errors import Problem
from joinctl.host import deadlines
from joinctl.host.checks.needs import Needs
from joinctl.host.checks.vacancy import room
from joinctl.host.cri import CriError, Runtime
from joinctl.host.kubelet_unit import KubeletUnitFiles

_STARTING_SECONDS = 10


def check(needs: Needs) -> Iterator[Problem]:
    runtime = Runtime(needs.cri_socket)
    config = until(lambda: _ready(runtime), timeout=deadlines.kubelet(_STARTING_SECONDS))
    asks, told = needs.kubelet.kubelet_asks_cgroup_driver, runtime.cgroup_driver()
    if not told and needs.kubelet.wants_runtime_config:
        yield Problem(
            code="ContainerRuntimeVersion",
            cause="the container runtime cannot tell the kubelet its cgroup driver, as a coming release will require",
            fix="upgrade it before Kubernetes' next upgrade: to containerd 2.0 or CRI-O 1.28, or later",
            warning=True,
        )
    if not (asks and told):
        yield from _other_driver(needs, told, config)
    # containerd 2 does not tell its sandbox image, and a guess from its files could be wrong.
    if needs.pause_image and (pause := config.get("sandboxImage")) and pause != needs.pause_image:
        yield Problem(
            code="SandboxImage",
            cause=f"the container runtime's sandbox image is {pause}, and this cluster's is {needs.pause_image}",
            fix="give it the cluster's (containerd's sandbox_image, CRI-O's pause_image, cri-dockerd's "
            "--pod-infra-container-image), or make sure that it can pull its own",
            warning=True,
        )
    with suppress(CriError):
        yield from room(runtime.image_directories())


def new_cgroup_driver(needs: Needs) -> Iterator[Problem]:
    """For a change of the setting. A kubelet that asks the runtime would pass over it, and so it is refused too."""
    if needs.cgroup_driver not in ("", KubeletUnitFiles().settings().get("cgroupDriver", "cgroupfs")):
        runtime = Runtime(needs.cri_socket)
        yield from _other_driver(needs, runtime.cgroup_driver(), runtime.status().config)


def _other_driver(needs: Needs, told: str | None, config: Json) -> Iterator[Problem]:
    driver = told or _containerd_driver(config)
    if driver and needs.cgroup_driver and driver != needs.cgroup_driver:
        yield Problem(
            code="CgroupDriver",
            cause=f"the container runtime uses the {driver} cgroup driver and the kubelet {needs.cgroup_driver}, "
            "so pods would fail or keep restarting",
            fix=f"{_how_to_set(needs.cgroup_driver, config)}, or give the kubelet cgroupDriver: {driver}",
        )


def _how_to_set(driver: str, config: Json) -> str:
    if "crio" in config:
        return f'set cgroup_manager = "{driver}" under [crio.runtime] in /etc/crio/crio.conf.d and restart crio'
    if "containerd" in config:
        setting = f"SystemdCgroup = {str(driver == 'systemd').lower()}"
        return f"set {setting} in the runc options of /etc/containerd/config.toml and restart containerd"
    return f"give the runtime the {driver} driver and restart it"


def _ready(runtime: Runtime) -> Json:
    """containerd opens its socket a moment before its CRI service is ready, which a first boot can run into."""
    try:
        status = runtime.status()
    except CriError as error:
        if "not initialized yet" in error.reason:
            raise NotYet(str(error), code="CRI", fix="read the runtime's log") from None
        raise
    if status.not_ready:
        raise NotYet(f"the container runtime is not ready: {status.not_ready}", code="CRI", fix="read its log")
    return status.config


def _containerd_driver(config: Json) -> str | None:
    """What containerd 1.x's default runtime uses. None for another runtime, or one that is not runc."""
    try:
        default: Any = config["containerd"]["runtimes"][config["containerd"]["defaultRuntimeName"]]
        if not default["runtimeType"].startswith("io.containerd.runc."):
            return None
        return "systemd" if (default.get("options") or {}).get("SystemdCgroup") else "cgroupfs"
    except (LookupError, TypeError, AttributeError):
        return None
