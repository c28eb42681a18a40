"""A control plane's static pods as they really run, which need not be what their manifests say."""

import socket
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from joinctl.config.control_plane import COMPONENTS
from joinctl.config.layout import Layout
from joinctl.engine import files
from joinctl.engine.wants import Json, parsed
from joinctl.errors import Problem, Source
from joinctl.host import crashes, systemd
from joinctl.host.cri import Container, Runtime
from joinctl.manifests import health, reading
from joinctl.node import merging
from joinctl.node.merging import Difference

GRACE = 3  # An API server that has stopped listening would wait for its watches for as long as the kubelet lets it.


def duplicates(layout: Layout) -> Iterator[tuple[str, Path]]:
    """Each other file that has a component's pod. The kubelet reads every file whose name starts with no dot."""
    own = {name: layout.manifest(name) for name in ("etcd", *COMPONENTS) if layout.manifest(name).exists()}
    for file in files.entries(layout.manifests) if own else ():
        if file not in own.values() and not file.name.startswith(".") and file.is_file():
            pod = parsed(files.read(file) or b"")
            metadata = pod.get("metadata") if isinstance(pod, dict) else None
            if isinstance(metadata, dict) and metadata.get("namespace") == "kube-system":
                yield from ((name, file) for name in own if name == metadata.get("name"))


def duplicate_problems(layout: Layout, changing: Collection[str]) -> Iterator[Problem]:
    """A true copy does no harm until its component is `changing`."""
    for component, file in duplicates(layout):
        if component not in changing and files.read(file) == files.read(layout.manifest(component)):
            continue
        cause = f"this file has the pod {component} too, and the kubelet may run it in place of {component}.yaml"
        fix = f"move it out of {layout.manifests}"
        yield Problem(code="DuplicateManifest", cause=cause, fix=fix, source=Source(str(file)))


def stopped_kubelet() -> Iterator[Problem]:
    if (state := systemd.show("kubelet", "SubState")["SubState"]) not in ("", "running"):
        cause = f"the kubelet is not running ({state}), so nothing would start a changed static pod"
        fix = "run `systemctl restart kubelet`; if it does not stay up, see `joinctl doctor`"
        yield Problem(code="KubeletStopped", cause=cause, fix=fix)


def running(containers: list[Container], component: str, node: str) -> Container | None:
    own = crashes.of_static_pod(containers, component, node)
    return next((each for each in reversed(own) if each.running and each.name == component), None)


def differences(runtime: Runtime, container: Container, pod: Json) -> list[Difference]:
    """From the container's image and command line to the manifest's."""
    wanted, found = reading.container(pod, container.name), []
    image, words = str(wanted.get("image", "")), [*(wanted.get("command") or []), *(wanted.get("args") or [])]
    if image and container.image and runtime.image_id(container.image) not in ("", runtime.image_id(image)):
        found.append(Difference("image", "another", image))
    if wanted.get("command") and (has := runtime.arguments(container)):
        if len(has) == len(words):  # The kubelet fills variables in.
            words = [own if "$" in str(word) else word for own, word in zip(has, words, strict=True)]
        found += merging.differences({"command": has}, {"command": list(map(str, words))})
    return found


def is_listening(pod: Json) -> bool:
    """Whether a component still takes connections. One that is draining does, though it is no longer ready."""
    with suppress(OSError, LookupError):
        url = urlsplit(health.url(pod))
        socket.create_connection((url.hostname, url.port or 0), 1).close()
        return True
    return False


def grace_period(pod: Json) -> int:
    return int(pod.get("spec", {}).get("terminationGracePeriodSeconds", 30))


def stop(runtime: Runtime, container: Container, pod: Json) -> None:
    """Gives the container its pod's grace period for as long as it listens, and a moment from then on."""
    with ThreadPoolExecutor(1) as pool:
        ending = pool.submit(runtime.stop, container, grace_period(pod))
        while not wait([ending], 0.1).done and is_listening(pod):
            pass
        runtime.stop(container, GRACE)
        ending.result()
