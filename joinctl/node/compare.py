"""A plan as files, part by part, and the changes that lead to it from what is installed."""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from joinctl import documents
from joinctl.config.control_plane import PODS
from joinctl.engine import compare as engine
from joinctl.engine.compare import FileChange, Look
from joinctl.engine.wants import Absent, Directory, File, Json, Reader, Want, parsed
from joinctl.errors import Problem
from joinctl.kubelet import flags
from joinctl.manifests import reading
from joinctl.manifests.etcd import written_for
from joinctl.manifests.flags import SIGNER
from joinctl.node import approver, etcd_image, merging
from joinctl.node.installed import Installed
from joinctl.node.member import LocalMember
from joinctl.node.plan import KUBELET, EtcdMembers, NodePlan
from joinctl.node.remembered import Remembered
from joinctl.node.settings import ClusterSettings
from joinctl.pki import certificates, kubeconfigs
from joinctl.releases import skew
from joinctl.releases.etcd import in_image
from joinctl.schema.retyping import retype
from joinctl.versions import Version

# What a kubelet looks at only when it registers its Node, or no longer at all.
FIRST_FIELDS = ("registerWithTaints", "providerID")
IDLE_FLAGS = ("register-with-taints", "node-labels", "pod-infra-container-image")


def wanted(plan: NodePlan, part: str, read: Reader, reissue: Callable[[Path], bool] = lambda _: False) -> list[Want]:
    """`part` is a component, `certs/NAME` or `kubeconfig/NAME`. `reissue` says which stale certificates may go."""
    kind, _, name = part.partition("/")
    cp, layout = plan.cp, plan.host.layout
    if part == "certs/sa":
        return [*certificates.ensure_service_account(cp, read)]
    if kind == "certs":
        return [*certificates.ensure(name, cp, read, reissue=reissue(certificates.CATALOG[name].paths(cp)[0]))]
    if kind == "kubeconfig":
        return [*kubeconfigs.ensure(name, cp, read, reissue=reissue(layout.kubeconfig(name)))]
    if part == KUBELET:
        text, path = plan.host.unit.drop_in, layout.unit_drop_in
        unit = File(path=path, content=text) if text else Absent(path=path)
        timer = approver.files(layout, plan.host.program if plan.approves else None) if plan.spec.control_plane else []
        return [Directory(path=layout.manifests, mode=0o700), unit, *timer, *plan.kubelet.files(layout)]
    signer = Path(cp.cluster.certificates_dir, SIGNER)
    if plan.host.signer and reading.flag(plan.pods.get(part, {}), part, "cluster-signing-cert-file") == str(signer):
        return [File(path=signer, content=plan.host.signer, mode=0o644, opaque=True), manifest(plan, part)]
    data = [Directory(path=member_of(plan).data_dir, mode=0o700)] if part == "etcd" else []
    return [*data, manifest(plan, part)]


def manifest(plan: NodePlan, name: str) -> File:
    return File(
        path=plan.host.layout.manifest(name),
        content=documents.dump(plan.static_pods.get(name, {})).encode(),
        parent_mode=0o700,
        meaning=lambda data: merging.meaning(pod_from(data, plan.cp.cluster.version) or parsed(data)),
    )


def dropped_pods(plan: NodePlan, files: Iterable[str | Path], read: Reader) -> list[Path]:
    """Among `files` that joinctl has written, the manifests of extra pods that the plan no longer has."""
    own = {path for path in map(Path, files) if path == plan.host.layout.manifest(path.stem)}
    return sorted(path for path in own if path.stem not in (*PODS, *plan.extra_pods) and read(path) is not None)


def pod_from(content: bytes, version: Version) -> Json | None:
    """A manifest as the kubelet understands it, or None if it would not."""
    pod = parsed(content)
    with suppress(ValueError, TypeError, AttributeError, LookupError):
        return retype("Pod", pod, version) if isinstance(pod, dict) else None
    return None


def compare(plan: NodePlan, look: Look, parts: Iterable[str]) -> dict[str, list[FileChange]]:
    """The changes of each part that has any."""

    def read(path: Path) -> bytes | None:
        return look(path).content

    found = {part: engine.compare(wanted(plan, part, read, lambda _: True), look) for part in parts}
    return {part: changes for part, changes in found.items() if changes}


def components(plan: NodePlan) -> list[str]:
    return [*plan.pods, *([KUBELET] if plan.kubelet_plan else []), *plan.extra_pods]


def kubelet_differs(plan: NodePlan, read: Reader) -> bool:
    return bool(differing_kubelet_files(plan, read))


def differing_kubelet_files(plan: NodePlan, read: Reader) -> list[Path]:
    """Those in which a running kubelet would behave differently with the plan's content."""
    layout = plan.host.layout
    same = {
        layout.kubelet_config: _fields(parsed(read(layout.kubelet_config) or b"")) == _fields(plan.kubelet.config),
        layout.kubelet_flags: _flags(read(layout.kubelet_flags) or b"") == _flags(flags.env_file(plan.kubelet.flags)),
    }
    return [*(path for path in same if not same[path]), *plan.kubelet.supplement.differing(layout, read)]


def _fields(config: object) -> Json:
    return {key: value for key, value in config.items() if key not in FIRST_FIELDS} if isinstance(config, dict) else {}


def _flags(env_file: bytes) -> list[flags.Flag]:
    return [flag for flag in flags.in_env_file(env_file) if flag.name not in IDLE_FLAGS]


def member_of(plan: NodePlan) -> LocalMember:
    """A patch may have put the data on a volume that is not the host's, and then the configured folder stands in."""
    try:
        return LocalMember.of(plan.pods["etcd"])
    except ValueError:
        local = plan.cp.cluster.etcd.stacked
        url = reading.flag(plan.unpatched["etcd"], "etcd", "initial-advertise-peer-urls")
        return LocalMember.at(url, Path(local.data_dir if local else ""))


def members_of(installed: Installed, settings: ClusterSettings) -> EtcdMembers:
    """As this machine's member was started. It keeps its image until the configuration asks for another."""
    member, remembered, cluster = installed.etcd, installed.remembered, settings.configuration
    if not member or not member.has_data:
        return EtcdMembers()
    pod = installed.pods.get("etcd")
    running = reading.container(pod or {}, "etcd").get("image", "")
    if remembered:
        image = etcd_image.kept(remembered, cluster, running)
    else:
        image = "" if cluster.version != installed.version or etcd_image.pinned(cluster) else running
    version = written_for(pod) if pod and image and not in_image(image) else None
    return EtcdMembers(names_and_urls=member.first_members if member.joined else (), image=image, version=version)


def downgrades(plan: NodePlan, installed: Installed, parts: Iterable[str]) -> Iterator[Problem]:
    """Data that a release has written may be unreadable for the one before it."""
    for name in parts if installed.has_run else ():
        has, asked = (reading.version(pods.get(name, {}), name) for pods in (installed.pods, plan.pods))
        if has and asked and skew.goes_back(has, asked):
            cause = f"{name} on this machine is {has}, and this would take it back to {asked}"
            fix = "give the version that runs; if you do mean to go back, add --ignore-preflight-errors=Downgrade"
            yield Problem(code="Downgrade", cause=cause, fix=fix)


def digest(file: File, content: bytes) -> str:
    return digest_of(file.meaning(content))


def digest_of(meaning: object) -> str:
    return hashlib.sha256(json.dumps(meaning, sort_keys=True, default=repr).encode()).hexdigest()


def written(plan: NodePlan) -> dict[str, str]:
    """A digest of each of the plan's files, by its path."""
    files = [want for part in components(plan) for want in wanted(plan, part, lambda _: None) if isinstance(want, File)]
    return {str(file.path): digest(file, file.content) for file in files if not file.opaque}


def remember(plan: NodePlan, installed: Installed) -> Remembered:
    """What a node that has `plan` stores. `installed` is the node as it is by then."""
    return Remembered(
        spec=plan.spec,
        pins=installed.pins,
        machine_id=installed.identity.id,
        settings=plan.settings,
        etcd_image=plan.etcd_image(),
        node=plan.kubelet.node,
        proxy_environment=dict(plan.host.proxy_environment),
        written=written(plan),
        others=installed.remembered.others if installed.remembered else {},
    )
