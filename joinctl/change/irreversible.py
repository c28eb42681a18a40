"""The table of what cannot be taken back. Every way back goes through it, whether asked for or after a failure."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from joinctl import documents
from joinctl.change import api_server, guards
from joinctl.change.api_server import ENCRYPTION, KEY_FILE, ApiServer
from joinctl.change.observed import Observed
from joinctl.config.control_plane import API_SERVER
from joinctl.engine.journal_record import JournalRecord, NotedStep
from joinctl.engine.wants import File, Json, Want, parsed
from joinctl.errors import Problem, Source
from joinctl.kubelet import flags
from joinctl.manifests import reading
from joinctl.node import compare, merging
from joinctl.node.etcd_members import Status
from joinctl.node.remembered import Remembered
from joinctl.pki import checks, contexts, keys, restoring
from joinctl.releases import skew
from joinctl.validation import flags as flag_checks
from joinctl.validation.review import Review
from joinctl.versions import Version

Earlier = dict[Path, Want]


@dataclass(frozen=True)
class Stays:
    """Files that do not go back, and those that go back `amended`. The operator is told of the first, if at all."""

    paths: Sequence[Path]
    why: str | Problem | None = None
    amended: Sequence[File] = ()


def _certificates(observed: Observed, earlier: Earlier, _steps: Sequence[NotedStep]) -> Iterator[Stays]:
    """None comes back that has expired, or whose key has been replaced since. The kubelet moves on by itself."""
    for paths, fault in restoring.unfit(earlier.values(), observed.read):
        yield Stays(paths, f"{paths[0]} stays as it is, since the earlier certificate {fault}")
    yield Stays([path for path in earlier if restoring.is_kubelets(path)])


def _authorities(observed: Observed, earlier: Earlier, _steps: Sequence[NotedStep]) -> Iterator[Stays]:
    """The kubelet keeps its certificate, so no ca.crt comes back that lacks that one's issuer."""
    access = contexts.access_in(observed.layout.kubeconfig("kubelet"), observed.read)
    own = keys.certificates_in(access.certificate if access else None)
    for path, want in earlier.items():
        if own and isinstance(want, File) and path.name == "ca.crt":
            has, had = (
                checks.descends(own, keys.certificates_in(each)) for each in (observed.read(path), want.content)
            )
            if has and not had:
                why = f"{path} stays as it is, since the earlier one lacks the CA of the kubelet's certificate"
                yield Stays([path, observed.layout.remembered], why)


def _etcd_data(observed: Observed, earlier: Earlier, steps: Sequence[NotedStep]) -> Iterator[Stays]:
    """No etcd starts on data that a later one has made its own."""
    manifest, own = observed.layout.manifest("etcd"), [step for step in steps if step.component == "etcd"]
    was = reading.version(document_in(earlier.get(manifest)), "etcd")
    has = reading.version(observed.pod("etcd"), "etcd")
    is_newer = was and has and skew.newer_series(has, was)
    has_served = any(step.done for step in own[-1:])  # An earlier step was that of a stop on the way.
    if was and is_newer and has_moved(was, observed.ask.etcd_statuses(), has_served=has_served):
        cause = f"etcd stays at {has}: its data may have moved to that version's format, which {was} cannot read"
        fix = "leave it so: the earlier Kubernetes works with it, and later changes keep it"
        path = observed.layout.remembered
        old = earlier.get(path)
        record = old.content if isinstance(old, File) else None if old else observed.read(path)
        amended = [_with_etcd(record, path, observed.pod("etcd"), manifest)] if record else []
        staying = [manifest, *(each for step in own for each in step.paths)]
        yield Stays(staying, Problem(code="EtcdStays", cause=cause, fix=fix), amended)


def _keys_and_issuers(observed: Observed, earlier: Earlier, steps: Sequence[NotedStep]) -> Iterator[Stays]:
    """The API server keeps each key and issuer that it has used since. The node adopts those."""

    def read(path: Path) -> bytes | None:
        want = earlier.get(path)
        return want.content if isinstance(want, File) else None if want else observed.read(path)

    layout, own = observed.layout, [step for step in steps if step.component == API_SERVER]
    manifest, now = layout.manifest(API_SERVER), observed.pod(API_SERVER)
    old, pod = earlier.get(manifest), document_in(earlier[manifest]) if manifest in earlier else now
    if not (own and now and reading.container(pod, API_SERVER)):
        return
    stranding = guards.stranding(observed, ApiServer(pod, read))
    if not (kept := stranding.to_keep(has_served=any(step.done for step in own) or observed.ask.serves(API_SERVER))):
        return
    names, amended = ", ".join(f"--{name}" for name in kept if kept[name]), list[File]()
    cause = f"{API_SERVER} keeps {names}: without that, what it has stored or signed since would be lost"
    fix = "see that every control plane has the same"
    if isinstance(old, File):
        fix = "put that into the configuration, which does not have it, and run `joinctl apply` on every control plane"
        keeping = api_server.keeping(stranding.then, stranding.now, kept)
        is_same = merging.meaning(keeping) == merging.meaning(now)
        amended = [replace(old, content=(is_same and observed.read(manifest)) or documents.dump(keeping).encode())]
        amended += [
            _adopting(record, layout.remembered, pod, keeping, manifest)
            for record in [read(layout.remembered)]
            if record
        ]
    staying = [path for flag in {ENCRYPTION, KEY_FILE} & kept.keys() for path in stranding.now.files(flag)]
    yield Stays([manifest, *staying], Problem(code="KeyStays", cause=cause, fix=fix), amended)


TABLE: tuple[Callable[[Observed, Earlier, Sequence[NotedStep]], Iterator[Stays]], ...] = (
    _certificates,
    _authorities,
    _etcd_data,
    _keys_and_issuers,
)


def way_back(observed: Observed, journal: JournalRecord, review: Review) -> tuple[list[Want], list[str]]:
    """What puts the journal's files back as far as that is safe, and the files that are named as kept."""
    earlier, kept = {want.path: want for want in journal.before}, []
    for rule in TABLE:
        for stays in list(rule(observed, earlier, journal.notes.steps or ())):
            amended = {file.path: file for file in stays.amended}
            earlier = {
                path: want for path, want in earlier.items() if path in amended or path not in stays.paths
            } | amended
            if stays.why:
                review.say(stays.why)
                kept.append(str(stays.paths[0]))
    return list(earlier.values()), kept


def refused_by_kubelet(observed: Observed, earlier: Sequence[Want]) -> Iterator[Problem]:
    """The flags and gates of the `earlier` files that the kubelet which is installed now does not know."""
    layout, fix = observed.layout, "install the earlier kubelet again first, or make the change with `joinctl apply`"
    own = (
        each
        for each in earlier
        if isinstance(each, File) and each.path in (layout.kubelet_flags, layout.kubelet_config)
    )
    for file in own:
        if not (version := observed.ask.kubelet_version()):
            return
        source, gates = Source(str(file.path)), document_in(file).get("featureGates") or {}
        if file.path == layout.kubelet_flags:
            found = flag_checks.check_arguments(
                "kubelet", [(flag.word, source) for flag in flags.in_env_file(file.content)], version
            )
        else:
            found = flag_checks.check_gates(
                "kubelet", [(f"{name}={json.dumps(gates[name])}", source) for name in gates], version
            )
        yield from (replace(each, cause=f"{each.cause}, and this would bring it back", fix=fix) for each in found)


def etcd_going_back(observed: Observed, pod: Json) -> Iterator[Problem]:
    """For etcd as `pod`, if that cannot read what a member says it stores. No flag passes this."""
    has, asked = (reading.version(each, "etcd") for each in (observed.pod("etcd"), pod))
    if not (has and asked and skew.newer_series(has, asked)):
        return
    stored = (each.storage_version for each in observed.ask.etcd_statuses() if each and each.storage_version)
    if any(skew.newer_series(Version.find(each), asked) for each in stored):
        cause = f"etcd on this machine is {has}, and its data has that series' format, which {asked} cannot read"
        fix = f"give an image of etcd {has.series_name}; an older series takes `etcdctl downgrade enable` first"
        yield Problem(code="Downgrade", cause=cause, fix=fix)


def has_moved(was: Version, statuses: Sequence[Status | None], *, has_served: bool) -> bool:
    """Whether etcd's data is past the version `was`. `statuses` has None for a member that does not answer.

    etcd moves its data only while every member answers with the new series, so a silent one holds it back. Where no
    member says what it stores, one that never served is taken to have left the data alone.
    """
    answers = [status for status in statuses if status]
    stored = [Version.find(status.storage_version) for status in answers if status.storage_version]
    if any(skew.newer_series(each, was) for each in stored):
        return True
    if not all(skew.newer_series(Version.find(status.version), was) for status in answers):
        return False
    return (bool(answers) and len(answers) == len(statuses)) or (has_served and not stored)


def document_in(want: Want | None) -> Json:
    """The document in a file, or nothing."""
    value = parsed(want.content) if isinstance(want, File) else None
    return value if isinstance(value, dict) else {}


def _with_etcd(record: bytes, path: Path, pod: Json, manifest: Path) -> File:
    """The node's record with the etcd that stays, so that no later change takes that back."""
    held = Remembered.parse(record, path)
    has = compare.pod_from(documents.dump(pod).encode(), held.settings.configuration.version) or pod
    written = held.written | {str(manifest): compare.digest_of(merging.meaning(has))}
    return replace(held, etcd_image=reading.container(pod, "etcd")["image"], written=written).file(path)


def _adopting(record: bytes, path: Path, earlier: Json, kept: Json, manifest: Path) -> File:
    """The node's record with the difference between two manifests as a hand edit, so that later changes keep it."""
    held = Remembered.parse(record, path)
    version = held.settings.configuration.version
    was, has = (compare.pod_from(documents.dump(pod).encode(), version) or pod for pod in (earlier, kept))
    planned, edited = held.spec.adopted.get(API_SERVER, (was, was))
    adopted = {**held.spec.adopted, API_SERVER: (planned, merging.merged(was, has, edited))}
    written = held.written | {str(manifest): compare.digest_of(merging.meaning(has))}
    return replace(held, spec=replace(held.spec, adopted=adopted), written=written).file(path)
