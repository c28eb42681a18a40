"""remove-etcd-member: leaves etcd, and only then deletes the member's data."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from joinctl import events
from joinctl.cluster import etcd_local, etcd_removal
from joinctl.cluster.etcd import Etcd
from joinctl.cluster.etcd_local import LocalMember
from joinctl.cluster.etcd_members import Member, voters
from joinctl.cluster.etcd_store import stored_members
from joinctl.config.model import LocalEtcd, Timeouts
from joinctl.errors import JoinctlError, PreflightError, Problem, Source
from joinctl.host import files, mounts
from joinctl.host.cri import CriError
from joinctl.phases.reset_cleanup import refuse_unsafe
from joinctl.phases.reset_run import ResetRun
from joinctl.waiting import until

REMAINS = "EtcdMemberRemains"
# Long enough for an election, and for the 5 s after a join in which etcd removes nobody.
_PATIENCE = 15


def check_leaving(run: ResetRun) -> None:
    """Raises what `remove_etcd_member` would, before anything has changed."""
    if run.member:
        with _data_protected(run, run.member):
            if leaving := _leaving(run, run.member):
                etcd_removal.check(*leaving)


def remove_etcd_member(run: ResetRun) -> None:
    local = run.member
    if local is None:
        if (folder := Path(LocalEtcd().data_dir)).joinpath("member").exists():
            cause = "this etcd data was kept: nothing shows that it is this node's, and another etcd may be using it"
            fix = f"if nothing needs it, run `rm -r {folder}/member`"
            events.warn([Problem(code="EtcdDataKept", cause=cause, fix=fix, source=Source(str(folder)))])
        return
    refuse_unsafe(local.data_dir)
    if not run.result.get("etcdMemberRemains"):
        with _data_protected(run, local):
            if leaving := _leaving(run, local):
                _leave(run, *leaving)
    _stop(run)
    if files.entries(local.data_dir):
        run.changes.act(f"empty {local.data_dir}", lambda: mounts.empty(local.data_dir))


def _leaving(run: ResetRun, local: LocalMember) -> tuple[Etcd, Member, list[Member]] | None:
    """None if there is nothing to leave: the member is gone already, or it is the last."""
    has_left = run.retired_manifest.exists() and not run.layout.manifest("etcd").exists()
    if has_left or not (local.others() or run.recorded("etcd") or _is_unreadable(local)):
        return None
    etcd = etcd_local.connect(local, run.certificates_dir, run.kubeconfig)
    members = until(etcd.members, timeout=_patience(run), interval=0.5)
    own = local.among(members)
    return (etcd, own, members) if own and voters(members) != [own] else None


def _is_unreadable(local: LocalMember) -> bool:
    """The manifest of a cluster's first member names no peer, so only the database can show that it is alone."""
    return (local.data_dir / "member/snap/db").exists() and stored_members(local.data_dir) is None


def _leave(run: ResetRun, etcd: Etcd, own: Member, members: list[Member]) -> None:
    etcd_removal.check(etcd, own, members)
    run.changes.act(f"remove {own} from etcd", lambda: etcd_removal.remove(etcd, own, timeout=_patience(run)))


def _patience(run: ResetRun) -> float:
    return _PATIENCE if run.timeouts.etcd_api_call == Timeouts().etcd_api_call else run.timeouts.etcd_api_call


@contextmanager
def _data_protected(run: ResetRun, local: LocalMember) -> Iterator[None]:
    """Turns a failure to leave into a refusal, unless the operator has allowed it or there is no data to lose."""
    try:
        yield
    except JoinctlError as error:
        if error.code == "EtcdLastMember":  # The others left while this one waited.
            return
        stored = local.among(stored_members(local.data_dir) or [])
        name = stored.hex_id if stored else "NAME"
        first = error.problems[0]
        remedy = (
            first.fix if isinstance(error, PreflightError) else f"run `joinctl etcd remove {name}` on a healthy one"
        )
        problem = Problem(
            code=REMAINS,
            cause=f"this control plane's etcd member cannot be removed: {first}",
            fix=f"{remedy}, then reset again. To delete its data all the same, add --ignore-preflight-errors={REMAINS}",
            detail=first.detail,
        )
        if not local.has_data or run.recorded("etcd") == "learner":
            problem = replace(problem, warning=True, fix="look for it with `joinctl etcd members` on a control plane")
        run.require([problem])
        run.result["etcdMemberRemains"] = True


def _stop(run: ResetRun) -> None:
    """A first member that the kubelet restarted on an empty folder would found a new, empty cluster."""
    manifest = run.layout.manifest("etcd")

    def retire() -> None:
        with files.explained("move", manifest):
            manifest.replace(run.retired_manifest)

    if manifest.exists():
        run.changes.act(f"take {manifest} from the kubelet", retire)
    try:
        pods = {each.pod for each in run.runtime.containers() if (each.namespace, each.name) == ("kube-system", "etcd")}
        for pod in sorted(pods):
            run.changes.act(f"stop the pod {pod}", partial(run.runtime.remove_pods, pod))
    except CriError as error:
        run.require(replace(problem, warning=True) for problem in error.problems)
