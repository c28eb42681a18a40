"""A static pod with the user's patches, and what is wrong with its final command line."""

from collections.abc import Iterator

from joinctl.config.load import Configuration
from joinctl.errors import Problem, Source
from joinctl.machine import COMPONENTS
from joinctl.patching import Patched, PatchSet
from joinctl.validation import flags
from joinctl.versions import Version
from joinctl.wants import Json

_SECTIONS = {
    "kube-apiserver": ("apiServer", "api_server"),
    "kube-controller-manager": ("controllerManager", "controller_manager"),
    "kube-scheduler": ("scheduler", "scheduler"),
}
_CLUSTER_CONFIG = Source("ConfigMap kube-system/kubeadm-config")


def patched_pod(
    component: str, pod: Json, patches: PatchSet, version: Version, configuration: Configuration
) -> tuple[Json, list[Problem]]:
    patched = patches.apply(component, pod, version)
    problems = list(patched.problems)
    if component in COMPONENTS:
        problems += flags.check_arguments(component, list(_arguments(component, patched, configuration)), version)
    return patched.value, problems


def _arguments(component: str, patched: Patched, configuration: Configuration) -> Iterator[tuple[str, Source | None]]:
    """Each word with where it came from. A command that a patch wrapped in another program is not ours to judge."""
    key, attribute = _SECTIONS[component]
    configured = {
        f"--{arg.name}={arg.value}": configuration.locate("ClusterConfiguration", key, "extraArgs", index)
        for index, arg in enumerate(getattr(configuration.cluster, attribute).extra_args)
    }
    for position, container in enumerate(patched.value["spec"].get("containers") or []):
        command = container.get("command") or [""]
        if container.get("name") == component and command[0].rpartition("/")[2] == component:
            for part in ("command", "args"):
                for index, word in list(enumerate(container.get(part) or []))[part == "command" :]:
                    origin = patched.origin(("spec", "containers", position, part, index))
                    yield word, origin or configured.get(word, _CLUSTER_CONFIG)
