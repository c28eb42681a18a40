"""What `apply` would change on this node's disk, field by field, with where each new value comes from."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from joinctl.change import sources
from joinctl.config.control_plane import split_endpoint
from joinctl.engine.compare import FileChange, Look
from joinctl.engine.wants import Absent, File, Json, Want, parsed
from joinctl.errors import Source
from joinctl.kubelet import flags
from joinctl.node import compare, merging
from joinctl.node.adopted import KUBELET_FLAGS, as_command
from joinctl.node.merging import Difference
from joinctl.node.plan import KUBELET, NodePlan
from joinctl.pki import certificates, checks, keys

OBJECTS = "objects"
_SERVER = re.compile(rb"^ +server: (\S+)", re.MULTILINE)


@dataclass(frozen=True, kw_only=True)
class Pending:
    """One file or API object that differs."""

    part: str  # The component that reads it, or `objects`.
    subject: str
    differences: tuple[tuple[Difference, Source | None], ...] = ()
    restarts: bool = False
    edited: bool = False  # It is no longer what was last written, so someone's work would be lost.
    wants: tuple[Want, ...] = field(default=(), repr=False)

    @classmethod
    def of(
        cls,
        subject: str,
        found: Iterable[Difference],
        part: str = OBJECTS,
        *,
        restarts: bool = False,
        wants: Iterable[Want] = (),
    ) -> "Pending":
        """For differences that no line of the input asks for."""
        return cls(
            part=part,
            subject=subject,
            differences=tuple((each, None) for each in found),
            restarts=restarts,
            wants=tuple(wants),
        )


def on_disk(
    plan: NodePlan, last: NodePlan, written: dict[str, str], look: Look, ours: Collection[Path]
) -> list[Pending]:
    """`last` is the plan that the node had, `written` its files' digests, and `ours` what a killed apply replaced."""
    items = list(_certificates(plan, last, look))
    restart_kubelet = compare.kubelet_differs(plan, lambda path: look(path).content)
    for part, changes in compare.compare(plan, look, compare.components(plan)).items():
        for change in changes:
            want, held = change.want, change.found.content
            rewritten = isinstance(want, File) and want.content != held
            is_unit = want.path in (plan.host.layout.unit_drop_in, *plan.host.layout.approver)
            restarts = (restart_kubelet or is_unit) if part == KUBELET else rewritten
            known = written.get(str(want.path))
            edited = isinstance(want, File) and restarts and rewritten and known and want.path not in ours
            items.append(
                Pending(
                    part=part,
                    subject=str(want.path),
                    differences=tuple(_differences(plan, part, change)) if rewritten else (),
                    restarts=restarts,
                    edited=bool(edited and isinstance(want, File) and known != compare.digest(want, held or b"")),
                    wants=(want,),
                )
            )
    for path in compare.dropped_pods(plan, [*written, *ours], lambda path: look(path).content):
        has = compare.digest(compare.manifest(plan, path.stem), look(path).content or b"")
        gone = Pending.of(str(path), [Difference("pod", path.stem, None)], path.stem, restarts=True)
        is_edited = path not in ours and has != written[str(path)]
        items.append(replace(gone, wants=(Absent(path=path),), edited=is_edited))
    return items


def of_files(old: bytes | None, new: bytes | None, path: Path) -> list[Difference]:
    """For a file of which only the contents are known. Of one that may hold a key, only a kubeconfig's server."""
    readers: dict[str, Callable[[bytes], object]] = {
        ".env": lambda content: as_command(flags.in_env_file(content)),
        ".yaml": parsed,
        ".conf": lambda content: {"server": b", ".join(_SERVER.findall(content)).decode(errors="replace") or None},
    }
    read = readers.get(path.suffix, bytes)
    if any(b"EncryptionConfig" in (each or b"") for each in (old, new)):
        return []
    before, after = read(old or b""), read(new or b"")
    return list(merging.differences(before, after)) if isinstance(before, dict) and isinstance(after, dict) else []


def _differences(plan: NodePlan, part: str, change: FileChange) -> Iterator[tuple[Difference, Source | None]]:
    want, held = change.want, change.found.content
    assert isinstance(want, File)
    if part != KUBELET:
        pod: Json | None = compare.pod_from(held or b"", plan.cp.cluster.version)
        found, target = list(merging.differences(pod, plan.static_pods[part])) if pod else [], part
    else:
        found = of_files(held, want.content, want.path)
        target = KUBELET_FLAGS if want.path.suffix == ".env" else "kubeletconfiguration"
    return ((each, sources.of(plan, target, each)) for each in found)


def _certificates(plan: NodePlan, last: NodePlan, look: Look) -> Iterator[Pending]:
    """A name that joinctl never asked for stays in the new certificate. So does an earlier endpoint's, since nodes
    and users' kubeconfigs may still call that."""
    earlier = checks.as_held([split_endpoint(each)[0] for each in [last.cp.cluster.control_plane_endpoint] if each])

    def read(path: Path) -> bytes | None:
        return look(path).content

    for name in plan.certificates:
        spec = certificates.CATALOG[name]
        path = spec.paths(plan.cp)[0]
        for held in keys.certificates_in(read(path))[:1]:
            has, asked = checks.names_in(held), checks.as_held(spec.names(plan.cp))
            missing = checks.missing_names(held, spec.names(plan.cp))
            dropped = has & checks.as_held(spec.names(last.cp)) - asked - earlier
            if missing or dropped:
                added = [(Difference("name", None, each), sources.of_name(plan, each)) for each in missing]
                yield Pending(
                    part="etcd" if spec.etcd else "kube-apiserver",
                    subject=str(path),
                    differences=(*added, *((Difference("name", each, None), None) for each in sorted(dropped))),
                    wants=tuple(certificates.reissued(name, plan.cp, read, also=sorted(has - dropped))),
                )
