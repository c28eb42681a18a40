"""What rules out a change of this node, or the restart of a component."""

from collections.abc import Collection, Iterator, Mapping
from itertools import islice

from joinctl.change.api_server import ApiServer
from joinctl.change.model import ORDER
from joinctl.change.observed import Observed
from joinctl.change.stranding import Stranding
from joinctl.config.control_plane import API_SERVER
from joinctl.engine.wants import Json
from joinctl.errors import InputError, JoinctlError, PreflightError, Problem, Source
from joinctl.manifests import named
from joinctl.node import conflicts
from joinctl.node.plan import KUBELET
from joinctl.validation import named as file_checks
from joinctl.validation.review import Review


def check_node(observed: Observed, review: Review, *, is_moving: bool = False) -> None:
    """Raises unless this is a whole node, and the machine that it was set up on."""
    review.require(observed.ask.privileges())
    installed = observed.installed
    if damage := installed.damage("UnreadableRecord"):
        raise JoinctlError(*damage)
    for found in (conflicts.half_reset, conflicts.not_set_up, conflicts.moved)[: 2 if is_moving else 3]:
        if problems := list(found(installed)):
            raise PreflightError(*problems)
    if not is_moving and (problems := list(conflicts.copied(installed, observed.node))):
        raise PreflightError(*problems)


def other_job(observed: Observed, job: str) -> Iterator[Problem]:
    """A renewal, an upgrade and an apply cannot finish each other's steps."""
    notes = observed.journal.notes
    if notes.is_change and notes.job != job and {notes.job, job} & {"renew", "upgrade"}:
        yield conflicts.UNFINISHED_CHANGE


def duplicates(observed: Observed, changing: Collection[str]) -> Iterator[Problem]:
    """A true copy of a manifest does no harm until its component is `changing`."""
    new = tuple(sorted({*changing} - {*ORDER}))
    found = observed.ask.duplicates(new) if new else observed.ask.duplicates()
    for each in (each for each in found if each.component in changing or not each.is_copy):
        cause = (
            f"this file has the pod {each.component} too, and the kubelet may run it in place of {each.component}.yaml"
        )
        fix = f"move it out of {observed.layout.manifests}"
        yield Problem(code="DuplicateManifest", cause=cause, fix=fix, source=Source(str(each.file)))


def check_restarts(observed: Observed, restarts: Collection[str], pods: Mapping[str, Json], review: Review) -> None:
    """Refuses what would keep these components from running, each of `pods` as it is given.

    A kubelet that is down is restarted first if it changes too, since that may be the mending.
    """
    review.refuse(islice(duplicates(observed, restarts), 1))
    for component in (name for name in pods if name in restarts):
        check_restart(observed, component, pods[component], review)
    review.refuse(observed.ask.stopped_kubelet() if restarts and KUBELET not in restarts else ())


def check_restart(observed: Observed, component: str, pod: Json, review: Review) -> None:
    """Refuses unless the component may start as `pod`, with its files as they are on disk."""
    review.object_to(_invalid_files(observed, component, pod), InputError)
    if component == API_SERVER and observed.pod(API_SERVER) and pod:
        review.object_to(stranding(observed, ApiServer(pod, observed.read)).problems())


def stranding(observed: Observed, then: ApiServer) -> Stranding:
    return Stranding(observed.running_server, then, observed.ask)


def _invalid_files(observed: Observed, component: str, pod: Json) -> Iterator[Problem]:
    """Only those that are new to the component. Preflight warns of one that a new flag names and is missing."""
    edited = {*observed.coming, *(edit.path for edit in observed.ask.edits(component))}
    known = named.files_of(component, observed.pod(component), observed.as_started(component))
    for path, flag in named.files_of(component, pod, observed.read).items():
        if path in edited or (known.get(path) != flag and observed.read(path) is not None):
            yield from file_checks.check(component, pod, flag, path, observed.read(path))
