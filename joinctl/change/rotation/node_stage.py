"""This node's part in the stage that the cluster wants: its files, and the components that read them."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from joinctl.change import key_reports, stages
from joinctl.change.api_server import ENCRYPTION as FLAG
from joinctl.change.api_server import ApiServer
from joinctl.change.model import ORDER, Step
from joinctl.change.observed import Observed
from joinctl.change.pending import Pending
from joinctl.change.rotation import authority_files, copies, progress
from joinctl.change.rotation.copies import Copy
from joinctl.config.control_plane import API_SERVER, MANAGER, ControlPlane
from joinctl.engine.compare import compare
from joinctl.engine.wants import File, Want
from joinctl.errors import PreflightError, Problem, Source
from joinctl.manifests import named
from joinctl.manifests.flags import SIGNER
from joinctl.node.merging import Difference
from joinctl.node.plan import KUBELET, NodePlan
from joinctl.objects.rotation import ENCRYPTION, SERVICE_ACCOUNT, Rotation
from joinctl.pki import keys, providers, token_keys


@dataclass(frozen=True, kw_only=True)
class NodeStage:
    rotation: Rotation
    copy: tuple[Want, ...] = ()  # Unless the node has it already.
    files: tuple[Want, ...] = ()  # Those that differ.
    renews_kubelet: bool = False

    def first_steps(self, observed: Observed, steps: Sequence[Step]) -> Iterator[Step]:
        """The new key is on disk before anything uses it, and the signer has its own file before ca.crt is a bundle."""
        if self.copy:
            yield Step(API_SERVER if observed.installed.is_control_plane else KUBELET, self.copy)
        for step in (each for each in steps if each.component == MANAGER and self.rotation.stage == stages.TRUST.name):
            own = tuple(want for want in step.wants if want.path.name in (SIGNER, f"{MANAGER}.yaml"))
            if own and self.rotation.subject == "ca":
                yield Step(MANAGER, own, restart=True)


def wanted(observed: Observed) -> Rotation | None:
    """With no API server, a stage that was cut short is finished by the node's copy."""
    if not observed.ask.unreachable():
        return progress.stored(observed)
    return copy.rotation if (copy := copies.in_journal(observed.journal, observed.read)) else None


def of(observed: Observed, rotation: Rotation | None, cp: ControlPlane) -> NodeStage | None:
    """None if the node has no part in it."""
    is_control_plane, pki = observed.installed.is_control_plane, observed.installed.certificates_dir
    if not rotation or not (is_control_plane or rotation.subject == "ca"):
        return None
    if rotation.back and progress.is_last(rotation) and observed.read(copies.path_of(rotation, pki)) is None:
        if rotation.subject != "ca":
            return NodeStage(rotation=rotation)  # It never got the new key.
        is_control_plane = False  # But it may have joined with both CAs.
    copy = copies.opened(rotation, pki, observed.read) if is_control_plane else Copy(rotation)
    found = _of_control_plane(observed, copy, cp) if is_control_plane else authority_files.of_node(observed, rotation)
    files, is_due = _differing(observed, list(found)), authority_files.kubelet_is_due(observed, rotation)
    own = _differing(observed, [copy.file(pki)]) if is_control_plane or files or is_due else ()
    has_stage = (
        kept := Copy.read(copies.path_of(rotation, pki), observed.read)
    ) and kept.rotation.mark == rotation.mark
    return NodeStage(rotation=rotation, copy=() if has_stage else own, files=files, renews_kubelet=is_due)


def pending(observed: Observed, stage: NodeStage, plan: NodePlan) -> Iterator[Pending]:
    """A component restarts for each file that its flags lead to. A file that none reads goes with the API server."""
    after = observed.having(stage.files)
    reads = {
        name: {*named.files_of(name, pod, after.read), *named.files_of(name, observed.pod(name), observed.read)}
        for name, pod in plan.pods.items()
    }
    reads[KUBELET] = {want.path for want in stage.files if _is_kubelets(observed, want)}
    unread = {want.path for want in stage.files}.difference(*reads.values())
    for name in (name for name in ORDER if name in reads):
        own = [want for want in stage.files if want.path in reads[name] or (name == API_SERVER and want.path in unread)]
        if own:
            shown = [_replacement(observed, each) for each in own]
            restarts = any(want.path in reads[name] for want in own)
            yield Pending.of(f"the keys of {name}", shown, name, restarts=restarts, wants=own)
    if stage.renews_kubelet:
        shown = [Difference("replaced", None, "its client certificate")]
        yield Pending.of(f"the keys of {KUBELET}", shown, KUBELET, restarts=True)


def _replacement(observed: Observed, want: Want) -> Difference:
    """A key's file is only named."""
    if not isinstance(want, File):
        return Difference("removed", str(want.path), None)
    return Difference("added" if observed.read(want.path) is None else "replaced", None, str(want.path))


def arrival(observed: Observed, stage: NodeStage) -> Iterator[Pending]:
    rotation = stage.rotation
    if stage.copy or ((node := observed.node) and not rotation.is_reached_by(node)):
        yield Pending.of(progress.title(rotation), [Difference("stage", None, rotation.stage)])


def encryption_file(observed: Observed, cp: ControlPlane) -> Path:
    named_by_flag = ApiServer(observed.pod(API_SERVER), observed.read).files(FLAG)
    return named_by_flag[-1] if named_by_flag else Path(cp.cluster.certificates_dir, providers.FILE)


def encryption_at(copy: Copy, stage: str) -> bytes:
    new, is_back = json.loads(copy.new), copy.rotation.back
    if stage == stages.DROP.name:
        return providers.unchanged(copy.old) if is_back else providers.alone(copy.old, new)
    return (providers.writing if stage == stages.WRITE.name and not is_back else providers.reading)(copy.old, new)


def _of_control_plane(observed: Observed, copy: Copy, cp: ControlPlane) -> Iterator[Want]:
    if copy.rotation.subject == ENCRYPTION:
        yield _encryption(observed, copy, cp)
    elif copy.rotation.subject == SERVICE_ACCOUNT:
        yield from _service_account(observed, copy, Path(cp.cluster.certificates_dir))
    else:
        yield from authority_files.of_control_plane(observed, copy, cp)


def _encryption(observed: Observed, copy: Copy, cp: ControlPlane) -> File:
    """Every control plane gets the same file, so it must hold each key that this one has."""
    path = encryption_file(observed, cp)
    has, known = (key_reports.of(each) or {} for each in (observed.read(path) or b"", encryption_at(copy, "")))
    for resource, labels in has.items():
        for label in {*labels} - {*key_reports.keys_for(known, resource)}:
            cause = f"it has {key_reports.named(label)} for {resource}, which the rotation did not begin with"
            fix = "make it the same as the other control planes'; or take the rotation back with --abort"
            raise PreflightError(Problem(code="EncryptionDiffers", cause=cause, fix=fix, source=Source(str(path))))
    return File(path=path, content=encryption_at(copy, copy.rotation.stage), opaque=True)


def _service_account(observed: Observed, copy: Copy, pki: Path) -> Iterator[File]:
    rotation = copy.rotation
    both = [rotation.old.encode(), rotation.new.encode()]
    others = [each for each in token_keys.in_file(observed.read(pki / "sa.pub") or b"") if each not in both]
    verifying = [rotation.staying.encode()] if progress.is_last(rotation) else both
    yield File(path=pki / "sa.pub", content=b"".join((*verifying, *others)), opaque=True)
    is_signing = rotation.staying.encode() in token_keys.in_file(observed.read(pki / "sa.key") or b"")
    if rotation.stage != stages.TRUST.name and not is_signing:
        yield File(path=pki / "sa.key", content=copy.staying, opaque=True)


def _differing(observed: Observed, wants: Sequence[Want]) -> tuple[Want, ...]:
    """Of two for one path, the later has the earlier's edit too."""
    last = {want.path: want for want in wants}
    return tuple(last[change.want.path] for change in compare(last.values(), observed.look))


def _is_kubelets(observed: Observed, want: Want) -> bool:
    if want.path in authority_files.ca_files(observed) and isinstance(want, File):
        return {*keys.certificates_in(want.content)} != {*keys.certificates_in(observed.read(want.path))}
    return want.path == observed.layout.kubeconfig(KUBELET) or want.path.name.startswith("kubelet-server-")
