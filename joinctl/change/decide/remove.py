"""`joinctl node remove`: what goes with a machine, and whether the cluster can do without it."""

import difflib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from joinctl.change.roster import Roster
from joinctl.engine.wants import Json
from joinctl.errors import InputError, PreflightError, Problem
from joinctl.node.etcd_members import Member, removal_problem
from joinctl.validation.review import Review

_MIRROR = "kubernetes.io/config.mirror"


@dataclass(frozen=True, kw_only=True)
class Removal:
    """What is left to do."""

    name: str
    uid: str = ""  # The Node's, if there is one.
    is_control_plane: bool = False
    is_alive: bool = False
    members: tuple[Member, ...] = ()
    pods: tuple[Json, ...] = ()  # Those to evict.

    @property
    def is_done(self) -> bool:
        return not (self.uid or self.members)


def decide(roster: Roster, name: str, review: Review) -> Removal:
    """Raises unless the machine may go."""
    _check_caller(roster, name)
    members = roster.members_of(name)
    if not (name in roster.nodes or members):
        review.say(_unknown(roster, name))
        return Removal(name=name)
    is_control_plane = bool(members) or name in roster.control_planes
    if problems := [*_needed(roster, name, members)][:1] if is_control_plane else []:
        raise PreflightError(*problems)
    review.require(_cuts_off(roster, name))
    if is_control_plane and roster.has_external_etcd:
        review.say("the cluster's etcd is external, so its members stay as they are")
    return Removal(
        name=name,
        uid=roster.nodes[name]["metadata"]["uid"] if name in roster.nodes else "",
        is_control_plane=is_control_plane,
        is_alive=roster.is_alive(name) or any(each not in roster.silent for each in members),
        members=tuple(members),
        pods=tuple(to_evict(roster.pods)) if name in roster.nodes else (),
    )


def to_evict(pods: Iterable[Json]) -> list[Json]:
    """A DaemonSet's pod and a static pod would come straight back, and one that has ended holds nothing up."""
    return [
        pod
        for pod in pods
        if _MIRROR not in (pod["metadata"].get("annotations") or {})
        and controller_of(pod) not in ("DaemonSet", "Node")
        and pod.get("status", {}).get("phase") not in ("Succeeded", "Failed")
    ]


def full_name(pod: Json) -> str:
    return f"{pod['metadata']['namespace']}/{pod['metadata']['name']}"


def as_json(removal: Removal) -> Json:
    pods = [
        {
            "name": full_name(pod),
            "controller": controller_of(pod),
            "emptyDirs": [each["name"] for each in pod["spec"].get("volumes") or [] if "emptyDir" in each],
        }
        for pod in removal.pods
    ]
    return {
        "name": removal.name,
        "hasNode": bool(removal.uid),
        "controlPlane": removal.is_control_plane,
        "alive": removal.is_alive,
        "etcdMembers": [{"name": each.name, "id": each.hex_id} for each in removal.members],
        "pods": pods,
    }


def as_text(removal: Removal) -> str:
    """What the operator agrees to."""
    name, lines = removal.name, list[str]()
    for pod in as_json(removal)["pods"]:
        losses = [] if pod["controller"] else ["it has no controller, so nothing starts it again"]
        losses += [f"the data in its emptyDir {', '.join(pod['emptyDirs'])} is lost"] if pod["emptyDirs"] else []
        lines.append(f"  - Pod {pod['name']}" + (f": {'; '.join(losses)}" if losses else ""))
    lines += [f"  - etcd member {member}" for member in removal.members]
    lines += [f"  - Node {name}"] if removal.uid else []
    if removal.pods and not removal.is_alive:
        lines.append(
            f"{name} has stopped reporting, so its pods are not waited for. If it is only cut off, power it off first: "
            "a StatefulSet's pod would run twice."
        )
    return "\n".join([f"This takes {name} out of the cluster:", *lines])


def controller_of(pod: Json) -> str | None:
    return next((each["kind"] for each in pod["metadata"].get("ownerReferences") or [] if each.get("controller")), None)


def _check_caller(roster: Roster, name: str) -> None:
    others = [each for each in roster.control_planes if each != roster.own]
    if roster.own not in roster.nodes:
        cause = f"this machine's own Node, {roster.own}, is no longer in the cluster"
        fix = f"run this on another control plane, such as {others[0]}" if others else "run `joinctl restart kubelet`"
        raise PreflightError(Problem(code="NotAControlPlane", cause=cause, fix=fix))
    if name == roster.own and others:
        there = min(others, key=lambda each: not roster.is_alive(each))
        fix = f"run `joinctl node remove {name}` on {there}, and then `joinctl reset` here"
        raise PreflightError(Problem(code="OwnNode", cause=f"{name} is this machine", fix=fix))
    if name == roster.own:
        fix = "join another control plane first; to take the cluster down, run `joinctl reset`"
        raise PreflightError(Problem(code="LastControlPlane", cause=f"{name} is the only control plane", fix=fix))


def _unknown(roster: Roster, name: str) -> Problem:
    """A name that was mistyped cannot be told from one that has been removed, so this only warns."""
    for member in (each for each in roster.members if name in (each.name, each.hex_id)):
        machine = roster.machine_of(member)
        cause, fix = f"{name} is the etcd member of {machine}", f"run `joinctl node remove {machine}`"
        raise InputError(Problem(code="UnknownNode", cause=cause, fix=fix))
    nearest = difflib.get_close_matches(name, {*roster.nodes, *map(roster.machine_of, roster.members)})
    fix = f"if that is a typo, the nearest names are {', '.join(sorted(nearest))}"
    return Problem(
        code="UnknownNode",
        cause=f"the cluster has no Node and no etcd member called {name}",
        fix=fix if nearest else "if that is a typo, `joinctl status` lists the names",
        warning=True,
    )


def _needed(roster: Roster, name: str, leaving: list[Member]) -> Iterator[Problem]:
    """Why the control plane would not survive the removal."""
    for count, member in enumerate(leaving):
        rest = [each for each in roster.members if each not in leaving[:count]]
        if problem := removal_problem(member, rest, roster.silent):
            yield problem
    others = (each for each in roster.control_planes if each not in (name, roster.own))
    if not (roster.serves or any(map(roster.is_alive, others))):
        cause = f"{name} may have the last API server that works: this machine's does not answer"
        yield Problem(code="LastControlPlane", cause=cause, fix="mend this control plane first; see `joinctl doctor`")


def _cuts_off(roster: Roster, name: str) -> Iterator[Problem]:
    """Other nodes would lose the API server with the machine's address."""
    going = roster.only_at(name)
    naming = [
        f"{setting} names {host}"
        for setting, (host, addresses) in roster.endpoints.items()
        if (addresses or {host}) <= going
    ]
    if naming:
        yield Problem(
            code="EndpointInUse",
            cause=f"other nodes reach the cluster at the address of {name}, and would be cut off",
            fix="give the cluster an endpoint first: set controlPlaneEndpoint, and run `joinctl apply --config FILE`; "
            "see `joinctl status`",
            detail=tuple(naming),
        )
    elif roster.moving and going & roster.earlier and roster.is_alive(name):
        cause = f"some nodes have yet to move from the address of {name} to {roster.moving.endpoint}"
        yield Problem(code="EndpointInUse", cause=f"{cause}, and would be cut off", fix=roster.moving.problem().fix)
