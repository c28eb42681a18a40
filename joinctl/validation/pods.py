"""Checks a static pod as it will be written, with the extra arguments and the patches in it."""

from dataclasses import replace

from joinctl.config.control_plane import COMPONENTS
from joinctl.config.kinds import CLUSTER, INIT
from joinctl.config.load import Configuration
from joinctl.errors import Problem, Source
from joinctl.manifests.program import Program
from joinctl.patching import Patched
from joinctl.releases.etcd import in_image
from joinctl.validation import flags, pod_flags, pod_spec
from joinctl.validation.cluster import extra_args
from joinctl.versions import Version

_CLUSTER_CONFIG = Source("ConfigMap kube-system/kubeadm-config")


def check(component: str, patched: Patched, version: Version, configuration: Configuration) -> list[Problem]:
    section, arguments = extra_args(configuration.cluster)[component]
    configured = {
        f"--{arg.name}={arg.value}": configuration.locate(CLUSTER, *section, "extraArgs", index)
        for index, arg in enumerate(arguments)
    }

    def of_word(word: str, *path: str | int) -> Source:
        return patched.origin(path) or configured.get(word) or _CLUSTER_CONFIG

    def in_spec(*path: str | int) -> Source:
        written = configuration.locate(CLUSTER, *section, "extraVolumes")
        return patched.origin(("spec", *path)) or written or _CLUSTER_CONFIG

    program = Program.of(component, patched.value, of_word)
    problems = flags.check_arguments(component, program.words, version) if component in COMPONENTS else []
    if component == "etcd" and (etcd := in_image(program.container.get("image", ""))):
        problems += flags.check_etcd_arguments(program.words, etcd)
    problems += [*pod_spec.check(component, patched.value["spec"], in_spec), *pod_flags.check(component, program)]
    # Without a kubelet the other components get ports that the user did not write, and have no probes.
    ports = pod_flags.port(component, program)
    problems += [found for found in ports if component == "kube-apiserver" or found.source != _CLUSTER_CONFIG]
    if _is_inits_address(program.value("advertise-address"), configuration):
        source = configuration.locate(INIT, "localAPIEndpoint", "advertiseAddress")
        problems += [replace(found, source=source) for found in pod_flags.service_family(program)]
    return problems


def _is_inits_address(address: str, configuration: Configuration) -> bool:
    """Else the address or the service subnet may be a stand-in, and it is for preflight to compare them."""
    joining = configuration.join.control_plane
    if joining and joining.local_api_endpoint.advertise_address == address:
        return False
    return address == configuration.init.local_api_endpoint.advertise_address
