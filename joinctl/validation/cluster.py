"""Checks a ClusterConfiguration."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from joinctl import schema
from joinctl.config import model
from joinctl.config.normalise import VERSION_LABEL
from joinctl.errors import Problem, Source
from joinctl.releases import release
from joinctl.releases.table import elsewhere
from joinctl.schema import syntax
from joinctl.validation import addresses, flags
from joinctl.validation.findings import Findings
from joinctl.versions import Version

_ALGORITHMS = ("RSA-2048", "RSA-3072", "RSA-4096", "ECDSA-P256", "ECDSA-P384")
_PATH_TYPES = ("", "DirectoryOrCreate", "Directory", "FileOrCreate", "File", "Socket", "CharDevice", "BlockDevice")
_REGISTRY = r"([A-Za-z0-9]([A-Za-z0-9.-]*[A-Za-z0-9])?|\[[0-9A-Fa-f:]+\])(:[0-9]+)?"
_NAME = r"[a-z0-9]+(([._]|__|-+)[a-z0-9]+)*"
_REPOSITORY = re.compile(rf"({_REGISTRY}|{_NAME})(/{_NAME})*")
_ADDRESS_FLAG = re.compile(r"(-address|-urls?|-cidr|-ip-range|etcd-servers|^initial-cluster|^provider-id)$")
_OWN_ADDRESS_FLAG = re.compile(r"(bind|advertise)-address|(listen|advertise|initial-advertise)-[a-z-]+-urls")
_TAG = re.compile(r"\w[\w.-]{0,127}(@sha256:[0-9a-f]{64})?")


def check(found: Findings, cluster: model.ClusterConfiguration, version: Version) -> None:
    check_version(found, cluster.kubernetes_version)
    addresses.check_networking(found, cluster)
    if cluster.control_plane_endpoint:
        addresses.check_endpoint(found, "controlPlaneEndpoint", cluster.control_plane_endpoint)
    found.absolute_path("certificatesDir", cluster.certificates_dir)
    found.one_of("encryptionAlgorithm", cluster.encryption_algorithm, _ALGORITHMS)
    _check_image(found, cluster.image_repository, "")
    _check_validity(found, cluster)
    gates = [(name, found.source("featureGates", name)) for name in cluster.feature_gates]
    found.problems += flags.check_gates("kubeadm", gates, version)
    if cluster.feature_gates.get("RootlessControlPlane"):
        cause = "joinctl does not support the deprecated feature gate RootlessControlPlane"
        fix = "turn it off; a patch that sets `hostUsers: false` is upstream's replacement"
        source = found.source("featureGates", "RootlessControlPlane")
        found.problems.append(Problem(code="UnsupportedFeatureGate", cause=cause, fix=fix, source=source))
    with found.inside("apiServer"):
        addresses.check_names(found, "certSANs", cluster.api_server.cert_sans)
        _check_component(found, cluster.api_server, version)
    with found.inside("controllerManager"):
        _check_component(found, cluster.controller_manager, version)
    with found.inside("scheduler"):
        _check_component(found, cluster.scheduler, version)
    with found.inside("dns"):
        _check_image(found, cluster.dns.image_repository, cluster.dns.image_tag)
    with found.inside("etcd"):
        _check_etcd(found, cluster, version)
    if cluster.control_plane_endpoint:  # Without one, no other control plane can join.
        _check_shared_addresses(found, cluster)


def extra_args(cluster: model.ClusterConfiguration) -> dict[str, tuple[tuple[str, ...], Sequence[model.Arg]]]:
    """For each static pod, the path of its section and its extra arguments."""
    return {
        "kube-apiserver": (("apiServer",), cluster.api_server.extra_args),
        "kube-controller-manager": (("controllerManager",), cluster.controller_manager.extra_args),
        "kube-scheduler": (("scheduler",), cluster.scheduler.extra_args),
        "etcd": (("etcd", "local"), cluster.etcd.local.extra_args if cluster.etcd.local else ()),
    }


def _check_shared_addresses(found: Findings, cluster: model.ClusterConfiguration) -> None:
    for component, (section, arguments) in extra_args(cluster).items():
        for index, argument in enumerate(arguments):
            hosts = syntax.hosts_in(argument.value) if _OWN_ADDRESS_FLAG.fullmatch(argument.name) else []
            if address := next(filter(syntax.is_one_machines, hosts), None):
                complaint = f"sets {argument.name} to one machine's address, {address}, for every control plane"
                fix = f"give it to this node alone, in a patch named {component}+json.yaml"
                with found.inside(*section, "extraArgs"):
                    found.add("SharedNodeValue", index, complaint, fix, warning=True)


def check_extra_args(found: Findings, field: str, arguments: Sequence[model.Arg]) -> None:
    for index, argument in enumerate(arguments):
        if not argument.name:
            with found.inside(field, index):
                found.add("InvalidArgument", "name", "is missing", "give the flag's name, without its dashes")
        elif _ADDRESS_FLAG.search(argument.name):
            value = re.sub(r"\$\(\w+\)", "", argument.value)  # The kubelet fills these in from the pod's variables.
            template = syntax.unrendered(value, f"the value of {argument.name}", found.source(field, index, "value"))
            found.problems += [template] if template else []


def check_version(found: Findings, text: str) -> None:
    try:
        if text and not VERSION_LABEL.fullmatch(text):
            Version.parse(text)
    except ValueError:
        fix = "write all three numbers, as in v1.34.3, or leave it out to take the installed kubelet's"
        found.invalid("InvalidVersion", "kubernetesVersion", text, "a version", fix)


def _check_image(found: Findings, repository: str, tag: str) -> None:
    if repository and (len(repository) > 255 or not _REPOSITORY.fullmatch(repository)):
        fix = "write it as registry.example.com/path, with no scheme and no slash at the end"
        found.invalid("InvalidImage", "imageRepository", repository, "an image repository", fix)
    if tag and not _TAG.fullmatch(tag):
        found.invalid("InvalidImage", "imageTag", tag, "an image tag", "write the part after the colon alone")


def _check_validity(found: Findings, cluster: model.ClusterConfiguration) -> None:
    leaf, authority = cluster.certificate_validity_period, cluster.ca_certificate_validity_period
    for field, period in (("certificateValidityPeriod", leaf), ("caCertificateValidityPeriod", authority)):
        if period <= 0:
            found.add("InvalidValue", field, "is not above zero", "write a duration such as 8760h, or leave it out")
    if leaf > authority > 0:
        complaint, fix = "is longer than the CA's", "raise caCertificateValidityPeriod: no certificate outlives its CA"
        found.add("CertificateValidity", "certificateValidityPeriod", complaint, fix, warning=True)


def _check_component(found: Findings, component: model.ControlPlaneComponent, version: Version) -> None:
    check_extra_args(found, "extraArgs", component.extra_args)
    _check_environment(found, component.extra_envs, version)
    for index, volume in enumerate(component.extra_volumes):
        with found.inside("extraVolumes", index):
            # kubeadm lets these through, and the kubelet then passes over the whole pod.
            if not syntax.is_dns_label(volume.name):
                fix = "use at most 63 lower-case letters, digits and '-'"
                found.invalid("InvalidValue", "name", volume.name, "a volume's name", fix)
            for field, path in (("hostPath", volume.host_path), ("mountPath", volume.mount_path)):
                if not path:
                    found.absolute_path(field, path)
            found.one_of("pathType", volume.path_type, _PATH_TYPES)


def _check_environment(found: Findings, variables: Sequence[Mapping[str, Any]], version: Version) -> None:
    for index, variable in enumerate(variables):
        with found.inside("extraEnvs", index):

            def locate(path: Sequence[str | int]) -> Source | None:
                return found.source(*path)

            for problem in schema.check("EnvVar", dict(variable), version, locate):
                cause = f"in extraEnvs, {problem.cause}"
                found.problems.append(Problem(code=problem.code, cause=cause, fix=problem.fix, source=problem.source))
            if not variable.get("name"):
                found.add("InvalidValue", "name", "is missing", "give the variable's name")


def _check_etcd(found: Findings, cluster: model.ClusterConfiguration, version: Version) -> None:
    etcd = cluster.etcd
    if etcd.local and etcd.external:
        found.add("ConflictingFields", "external", "is set along with etcd.local", "keep one of them")
    if local := etcd.local:
        with found.inside("local"):
            found.absolute_path("dataDir", local.data_dir)
            addresses.check_names(found, "serverCertSANs", local.server_cert_sans)
            addresses.check_names(found, "peerCertSANs", local.peer_cert_sans)
            _check_image(found, local.image_repository, local.image_tag)
            check_extra_args(found, "extraArgs", local.extra_args)
            _check_environment(found, local.extra_envs, version)
    if external := etcd.external:
        with found.inside("external"):
            files = {"caFile": external.ca_file, "certFile": external.cert_file, "keyFile": external.key_file}
            for field, path in files.items():
                if path:
                    found.absolute_path(field, path)
                elif external.cert_file or external.key_file:
                    found.add("InvalidPath", field, "is missing", "a client certificate needs all three files")
            if not external.endpoints and all(arg.name != "etcd-servers" for arg in cluster.api_server.extra_args):
                found.add("InvalidAddress", "endpoints", "is missing", "list each member, as https://HOST:2379")
            addresses.check_urls(found, "endpoints", external.endpoints, https=any(files.values()))
            addresses.check_urls(found, "httpEndpoints", external.http_endpoints, https=False)
            if external.http_endpoints and not release(version).has_etcd_http_endpoints:
                fix = elsewhere(version, lambda other: other.has_etcd_http_endpoints)
                found.add("UnknownField", "httpEndpoints", f"is not a field in v{version.series_name}", fix)
