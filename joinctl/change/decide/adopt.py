"""`joinctl adopt`: the NodeSpec whose plan is what is installed, so that nothing restarts."""

from dataclasses import dataclass, replace
from pathlib import Path

from joinctl.change import adoption, drift, edit_patches, guards, hand_edits, planning, replan, shared_edits
from joinctl.change.model import Request, decision, steps_of
from joinctl.change.observed import Observed
from joinctl.change.pending import Pending
from joinctl.change.replan import Replan
from joinctl.change.shared_edits import Offer
from joinctl.engine.wants import Absent, File, Reader, Want
from joinctl.errors import InputError, JoinctlError, PreflightError, Problem, Source
from joinctl.node import compare, conflicts, merging, settings_file
from joinctl.node.plan import NodePlan, plan
from joinctl.node.spec import NodeSpec, Workflow
from joinctl.validation.review import Review


@dataclass(frozen=True, kw_only=True)
class AdoptRequest(Request):
    folder: Path | None = None  # Where to write the patches too.
    file: Path | None = None  # Where to write the cluster's settings, with the edits that all control planes share.


@dataclass(frozen=True, kw_only=True)
class Adoption(Replan):
    offer: Offer | None
    config: tuple[Want, ...]  # What --write-config asks for.
    patches: tuple[Want, ...]  # What --write-patches asks for.


@decision
def decide(observed: Observed, request: AdoptRequest, review: Review) -> Adoption:
    """It writes only what a running component takes no notice of, such as the taints to register with."""
    guards.check_node(observed, review)
    if observed.journal.notes.steps or any(guards.other_job(observed, "adopt")):
        raise PreflightError(conflicts.UNFINISHED_CHANGE)
    (spec, found), remembered = as_installed(observed, review), observed.installed.remembered
    review.say(*found.all_problems())
    before = drift.plan_of(
        observed, observed.earlier, remembered.settings if remembered else observed.stored, found.host
    )
    written = drift.written(observed, before) | ({} if remembered else _only_behind(observed, found))
    files = drift.of_node(observed, found, before, written, None)
    idle = [each for each in files if not each.subject.endswith(".crt")]
    restarting = dict.fromkeys(each.part for each in idle if each.restarts)
    for component in restarting:
        cause = f"{component} lacks some of the cluster's settings, or has something that no patch can say"
        fix = "`joinctl diff` shows it, and `joinctl apply` applies it"
        detail = (each.subject for each in idle if each.part == component)
        review.say(Problem(code="NotApplied", cause=cause, fix=fix, detail=tuple(detail)))
    is_known = remembered is not None and remembered.spec.adopted in (spec.adopted, found.spec.adopted)
    edits = [Pending.of(target, merging.differences(*pair)) for target, pair in spec.adopted.items()]
    offer = _offer(observed, found, is_wanted=request.file is not None)
    rest = offer.plan if offer and request.file else found
    return Adoption(
        plan=found,
        offer=offer,
        config=(_config(observed, rest, request.file),) if request.file else (),
        patches=_patches(rest, found, request.folder, observed.read, review) if request.folder else (),
        pending=() if is_known else (*edits, Pending.of(str(observed.layout.remembered), ())),
        steps=steps_of((each for each in idle if each.part not in restarting), observed.journal.notes),
        last_node=found.kubelet.node,
        written=written,
        timeouts=found.spec.timeouts,
        result={"alreadyDone": is_known and not files},
    )


def done(observed: Observed, workflow: Workflow) -> Observed:
    """The node as it will be once it is adopted."""
    change = decide(observed, AdoptRequest(workflow=workflow)).allowed()
    after = observed.having(want for step in change.steps for want in step.wants)
    remembered, _ = replan.record(after, change, with_node=True)
    return replace(after, installed=replace(after.installed, remembered=remembered))


def as_installed(observed: Observed, review: Review) -> tuple[NodeSpec, NodePlan]:
    """A change of the cluster's that this node has yet to follow, such as an upgrade, is no hand edit."""
    spec, settings, installed = replace(observed.earlier, adopted={}), observed.settings_followed, observed.installed
    host = planning.with_ca(observed.host(spec), settings, observed.read)
    members = compare.members_of(installed, settings)
    if (base := plan(spec, settings, host, members)).failures:
        raise InputError(*base.failures)
    spec = adoption.adopting(
        base, observed.read if installed.remembered else drift.caught_up(observed, base), observed.node
    )
    return spec, planning.planned(spec, settings, host, members, review)


def _offer(observed: Observed, found: NodePlan, *, is_wanted: bool) -> Offer | None:
    """Only a control plane that sees the others, and has the cluster's present settings, can tell what is shared."""
    if not found.spec.control_plane:
        cause, fix = "a worker has no edits that the cluster could store", "give --write-config on a control plane"
        obstacle: JoinctlError | None = PreflightError(Problem(code="NotAControlPlane", cause=cause, fix=fix))
    elif not (obstacle := observed.ask.unreachable()) and found.settings.configuration != observed.stored.configuration:
        cause = "this node has yet to follow a change of the cluster's settings"
        fix = "adopt without --write-config, run `joinctl apply` or `joinctl upgrade node`, and then this again"
        obstacle = PreflightError(Problem(code="NodeBehind", cause=cause, fix=fix))
    if obstacle and is_wanted:
        raise obstacle
    return None if obstacle else shared_edits.offer(observed, found)


def _config(observed: Observed, offered: NodePlan, path: Path) -> File:
    """A file of the operator's own may have other documents and comments, which would be lost."""
    if not (observed.read(path) or settings_file.HEADER.encode()).startswith(settings_file.HEADER.encode()):
        cause, fix = "this file exists, and joinctl did not write it", "give --write-config another name"
        raise InputError(Problem(code="InvalidFlag", cause=cause, fix=fix, source=Source(str(path))))
    settings = replace(observed.stored, configuration=offered.settings.configuration)
    return File(path=path, content=settings_file.text_of(settings).encode())


def _patches(rest: NodePlan, found: NodePlan, folder: Path, read: Reader, review: Review) -> tuple[Want, ...]:
    """Of the edits in `rest`. With the node's own patches, since `apply --patches` replaces those by the folder's."""
    made = edit_patches.of(rest, found.spec.adopted)
    review.say(*made.left_out)
    own = (File(path=folder / each.path, content=each.data) for each in found.spec.patches.files)
    return (
        *(each for each in own if read(each.path) is None),
        *(
            File(path=folder / name, content=text.encode()) if text else Absent(path=folder / name)
            for name, text in made.files.items()
        ),
    )


def _only_behind(observed: Observed, found: NodePlan) -> dict[str, str]:
    """A file that only lacks a setting counts as written, so that the next apply takes it for no hand edit."""
    read, followed = observed.read, drift.caught_up(observed, found)
    files = (
        want
        for part in compare.components(found)
        for want in compare.wanted(found, part, read)
        if isinstance(want, File)
    )
    behind = (file for file in files if not hand_edits.lost(file.path, found, found, followed))
    return {str(file.path): compare.digest(file, read(file.path) or b"") for file in behind}
