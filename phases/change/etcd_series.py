"""What comes before etcd goes to a later series, in an upgrade and in an apply alike: the check, and the snapshot."""

from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeVar

from joinctl.change.replan import Replan
from joinctl.engine.graph import Condition, Phase
from joinctl.engine.waiting import NotYet
from joinctl.errors import DeadlineError, Problem
from joinctl.host import deadlines
from joinctl.inputs.cluster import connect_etcd
from joinctl.manifests import reading
from joinctl.node.member import LocalMember
from joinctl.phases.change.run import ChangeRun
from joinctl.releases import skew
from joinctl.releases.etcd import in_image, reads_v2_log
from joinctl.validation import upgrade
from joinctl.versions import Version

P = TypeVar("P", bound=Replan)

PATIENCE = 45  # The control plane before this one may have only just come back.


def next_version(run: ChangeRun[Any, P]) -> Version | None:
    """That of the planned etcd, unless the manifest on disk is known to have its series already."""
    has, gets = (
        in_image(str(reading.container(pods.get("etcd", {}), "etcd").get("image", "")))
        for pods in (run.observed.installed.pods, run.change.plan.pods)
    )
    is_new = "etcd" in run.observed.installed.pods and "etcd" in run.change.restarts
    return gets if is_new and gets and (not has or skew.newer_series(gets, has)) else None


def check(run: ChangeRun[Any, P]) -> None:
    """Raises unless every member says that it runs a release from which etcd may go on."""
    if not (target := next_version(run)):
        return

    def probe() -> list[Problem]:
        etcd = connect_etcd(run.machine, run.observed.installed)
        statuses = etcd.statuses(etcd.members())
        if silent := [str(member) for member, status in statuses.items() if not status]:
            raise NotYet(f"no answer from {', '.join(silent)}")
        said = {member.name: Version.find(status.version) for member, status in statuses.items() if status}
        return list(upgrade.check_etcd(target, said))

    patience = 0 if "EtcdVersion" in run.report.ignored or run.changes.dry_run else PATIENCE
    try:
        found = run.machine.clock.until(probe, timeout=deadlines.component(patience), interval=0.5)
    except DeadlineError as error:
        cause = f"etcd goes to {target} only once every member has told its version: {error}"
        fix = "bring that member back, or remove it with `joinctl etcd remove NAME`"
        found = [replace(error.problems[0], code="EtcdVersion", cause=cause, fix=fix)]
    run.report.require(found or _old_log(run, target))


def _old_log(run: ChangeRun[Any, P], target: Version) -> list[Problem]:
    cause = f"etcd {target} would crash on what 3.5 wrote to this member's log, which it still replays"
    fix = (
        "run this again after etcd's next raft snapshot, which comes within snapshot-count (10000) writes; or first "
        "set snapshot-count to 100 in etcd.local.extraArgs, run `joinctl apply` on each control plane, and take it "
        "out after the upgrade"
    )
    with suppress(ValueError):  # The pod names no data folder on the host.
        member = LocalMember.of(run.observed.installed.pods["etcd"])
        if not reads_v2_log(target) and run.machine.etcd_replays_v2(member):
            return [Problem(code="EtcdVersion", cause=cause, fix=fix)]
    return []


def take_snapshot(run: ChangeRun[Any, P], *, of_release: bool) -> str | None:
    """Gives the file. There is one for each series of etcd, so the way back to the old series is never replaced.

    The one from before a new release of Kubernetes is apart from that of a later change, such as etcd's second round.
    """
    has = reading.version(run.observed.installed.pods.get("etcd", {}), "etcd")
    name = f"joinctl-upgrade-etcd{f'-{has.series_name}' if has else ''}{'' if of_release else '-last'}.db"
    file = run.layout.kubernetes / "tmp" / name

    def save() -> str:
        run.machine.save_snapshot(connect_etcd(run.machine, run.observed.installed), file)
        return str(file)

    return run.changes.act(f"save a snapshot of etcd as {file}", save)


def phase(*, after: str) -> Phase[ChangeRun[Any, Any]]:
    """Both, for a workflow that has no snapshot of its own. etcd's phase has to come after it."""

    def prepare(run: ChangeRun[Any, Any]) -> None:
        check(run)
        run.report.result["snapshot"] = take_snapshot(run, of_release=False)

    return Phase(
        name="etcd-series",
        help="Check that every member of etcd is late enough for the next series, and save a snapshot",
        run=prepare,
        after=(after,),
        when=Condition("if etcd goes to a later series", lambda run: next_version(run) is not None),
    )
