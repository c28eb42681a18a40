"""Observes a node, and has a decision made from that record alone."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar, cast

from joinctl.change.observed import Answers, Observed, Question, Unobserved
from joinctl.change.questions import Questions
from joinctl.config.layout import KUBECONFIGS
from joinctl.config.model import DEFAULT_CERTIFICATES_DIR
from joinctl.errors import JoinctlError
from joinctl.inputs.installed import read_installed
from joinctl.inputs.observer import Observer
from joinctl.machine import Machine
from joinctl.node.plan import KUBELET
from joinctl.objects import revisions
from joinctl.objects.core import SYSTEM

T = TypeVar("T")


def live(
    machine: Machine,
    kubeconfig: Path | None = None,
    *,
    patience: float = 0,
    certificates_dir: str = DEFAULT_CERTIFICATES_DIR,
) -> Observed:
    """Each question goes to the machine as it is asked. That is for the small decisions in the midst of a change."""
    installed = read_installed(machine, certificates_dir)
    observer = Observer(machine, installed, kubeconfig, patience)
    return Observed(now=machine.clock.now(), layout=machine.layout, installed=installed, ask=observer)


def decided(source: Observed, decide: Callable[[Observed], T], asked: Iterable[Question] = ()) -> tuple[Observed, T]:
    """What `decide` makes of a record of `source`. Where it needs more, that is observed, and it starts again."""
    answers = {question: _answer(source.ask, question) for question in asked}
    while True:
        observed = replace(source, ask=cast(Questions, Answers(dict(answers))))
        try:
            return observed, decide(observed)
        except Unobserved as lacking:
            answers[lacking.args[0]] = _answer(source.ask, lacking.args[0])


def questions_of(observed: Observed) -> list[Question]:
    return list(cast(Answers, observed.ask).given)


def for_planning(source: Observed) -> Iterator[Question]:
    """What any plan is compared with. Asked beforehand, it spares a decision most of its restarts."""
    installed, layout, pki = source.installed, source.layout, source.installed.certificates_dir
    if not installed.name:
        return
    files = [
        layout.journal,
        layout.manifests,
        layout.kubelet_config,
        layout.instance_config,
        layout.kubelet_flags,
        layout.unit_drop_in,
    ]
    files += [*layout.supplement, *map(layout.kubeconfig, KUBECONFIGS), *map(layout.manifest, installed.pods)]
    if installed.is_control_plane:
        from joinctl.pki.certificates import CATALOG

        files += [pki / f"{spec.stem}.{kind}" for spec in CATALOG.values() for kind in ("crt", "key")]
        files += [
            *layout.approver,
            pki / "sa.pub",
            pki / "sa.key",
            *([installed.etcd.data_dir] if installed.etcd else []),
        ]
        yield from (("find", "Deployment", "coredns", SYSTEM), ("find", "DaemonSet", "kube-proxy", SYSTEM))
    yield from (("look", file) for file in files)
    yield from ((name,) for name in ("privileges", "unreachable", "duplicates", "stopped_kubelet"))
    yield from (
        ("find", "Node", installed.name, ""),
        *(("find", "ConfigMap", name, SYSTEM) for name in revisions.PLANNED_FROM),
    )
    yield from ((name, component) for component in (*installed.pods, KUBELET) for name in ("edits", "unloaded"))


def _answer(observer: Questions, question: Question) -> tuple[Any, JoinctlError | None]:
    try:
        return getattr(observer, question[0])(*question[1:]), None
    except JoinctlError as error:
        return None, error
