"""`joinctl upgrade plan` and `joinctl upgrade diff`: an upgrade that is worked out, checked and not begun."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Annotated, ClassVar

import typer

from joinctl.change import outlook
from joinctl.change.decide.upgrade import others_behind
from joinctl.cli import output, printing, terminal, workflow
from joinctl.cli.arguments import command_of
from joinctl.cli.columns import aligned
from joinctl.cli.output import Format
from joinctl.cli.upgrade_flags import UpgradeApplyFlags
from joinctl.cli.workflow import RunFlags
from joinctl.engine import events, redaction
from joinctl.engine.wants import File, Json
from joinctl.errors import JoinctlError, Problem
from joinctl.machine import Machine
from joinctl.phases.upgrade import UPGRADE_APPLY, preflight, removed_apis, rounds
from joinctl.phases.upgrade.preflight import UpgradeRun


@dataclass(frozen=True, kw_only=True)
class PreviewFlags(UpgradeApplyFlags):
    words: Annotated[list[str] | None, typer.Argument(metavar="[VERSION]", show_default=False)] = None
    output: Format = field(default=Format.text, init=False)
    dry_run: bool = field(default=True, init=False)
    skip_phases: list[str] | None = field(default=None, init=False)
    yes: bool = field(default=False, init=False)
    force: bool = field(default=False, init=False)
    certificate_renewal: bool | None = field(default=None, init=False)

    def examine(self, machine: Machine) -> tuple[UpgradeRun, list[JoinctlError]]:
        """The run with its change, and all that rules that out."""
        workflow.refuse_extra(replace(UPGRADE_APPLY, name=f"upgrade {self.section}"), (self.words or [])[1:])
        run = self.upgrade(
            UPGRADE_APPLY, workflow.select(UPGRADE_APPLY, RunFlags(), ()), machine, self.target(self.words or [])
        )
        decision = run.examine()
        run.change = decision.change or decision.allowed()
        return run, list(decision.refusals)


@dataclass(frozen=True, kw_only=True)
class PlanFlags(PreviewFlags):
    section: ClassVar[str] = "plan"

    format: printing.Output = "text"
    missing_keys: printing.MissingKeys = True
    managed_fields: printing.ManagedFields = False


@dataclass(frozen=True, kw_only=True)
class UpgradeDiffFlags(PreviewFlags):
    section: ClassVar[str] = "diff"

    context_lines: Annotated[
        int | None, typer.Option("--context-lines", "-c", min=0, help="Around each change. Default: 3.")
    ] = None
    overwrite: bool = field(default=False, init=False)
    print_config: bool = field(default=False, init=False)


def _plan(flags: PlanFlags, machine: Machine) -> None:
    """Every check runs, whatever the others found, and the plan is shown in any case."""
    warnings = list[Problem]()
    with events.listening(lambda event: warnings.extend(filter(None, [event.problem]))):
        run, failures = flags.examine(machine)
        for check in (preflight.check_machine, preflight.pull, preflight.check_cluster, removed_apis.warn):
            try:
                check(run)
            except JoinctlError as error:
                failures.append(error)
    problems = list(dict.fromkeys(problem for failure in failures for problem in failure.problems))
    components = list(outlook.components(run.now(), run.change.ahead, with_etcd=run.request.has("etcd")))
    document = outlook.document(run.observed, run.change.target, components) | {"ok": not problems}
    document["findings"] = [output.problem_json(problem) for problem in (*problems, *warnings)]
    document["rounds"] = left = rounds.left(run, now := run.now(), others_behind(now, run.change))
    text = "\n\n".join(_paragraphs(run, components, left, is_fit=not problems))
    printing.show(flags.format, [document], terminal.prose(text, sys.stdout), missing_keys=flags.missing_keys)
    if failures:
        raise output.Reported(type(failures[0])(*problems), unchanged=False)


def _paragraphs(run: UpgradeRun, components: list[Json], left: list[Json], *, is_fit: bool) -> Iterator[str]:
    rows = [[each["name"], each.get("nodeName", ""), each["currentVersion"], each["newVersion"]] for each in components]
    yield aligned([["COMPONENT", "NODE", "CURRENT", "TARGET"], *rows])
    if all(each["currentVersion"] == each["newVersion"] for each in components):
        yield f"The cluster is at {run.change.target}."
    elif is_fit:
        following = run.observed.stored.configuration.version == run.change.target
        command = "node" if following else f"apply {run.change.target}"
        if run.change.pending or run.observed.journal.notes.is_change:
            yield f"Nothing stands in the way on this node. Run:\n\n  joinctl upgrade {command}"
        if left:
            yield "\n".join(["Next:", *(f"- {each}" for each in rounds.sentences(left))])
        yield "Kubelets are packages, and are yours to replace afterwards."


def _diff(flags: UpgradeDiffFlags, machine: Machine) -> None:
    (run, _), configured = flags.examine(machine), flags.file.upgrade.diff.context_lines
    context = next(lines for lines in (flags.context_lines, configured, 3) if lines is not None)
    lines: list[str] = []
    for want in (
        want for step in run.change.steps for want in step.wants if isinstance(want, File) and not want.opaque
    ):
        old, new = (data.decode(errors="replace") for data in (run.changes.read(want.path) or b"", want.content))
        lines += redaction.diff(old, new, (str(want.path), "new"), context).splitlines()
    if lines:
        print(terminal.diff("\n".join(lines), sys.stdout))


plan = command_of(
    PlanFlags,
    _plan,
    "Check this control plane and its cluster for an upgrade, and list what would change. Changes nothing. "
    "Without VERSION: the one that the cluster is on its way to, the installed kubelet's, or the next series.",
)
diff = command_of(UpgradeDiffFlags, _diff, "Show how an upgrade would change the static pods and the kubelet's files.")
