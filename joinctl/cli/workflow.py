"""Runs a workflow: choosing phases, the lock, signals, taking steps back, and the result."""

import sys
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar

import typer

from joinctl.cli import output, signals, terminal
from joinctl.cli.arguments import listed
from joinctl.cli.output import Format, Output
from joinctl.cli.result import Log, store
from joinctl.engine import events, lock, runner
from joinctl.engine.graph import Selection, Workflow
from joinctl.errors import InputError, JoinctlError, Problem, Source
from joinctl.machine import Machine
from joinctl.phases.common.run import Run

R = TypeVar("R", bound=Run)


@dataclass(frozen=True, kw_only=True)
class RunFlags:
    """The flags of every workflow."""

    words: Annotated[list[str] | None, typer.Argument(metavar="[phase NAME]", show_default=False)] = None
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show what would change, and change nothing.")] = False
    ignore_preflight_errors: Annotated[
        list[str] | None, typer.Option(help="Checks whose errors only warn, or `all`.")
    ] = None
    skip_phases: Annotated[list[str] | None, typer.Option(help="Phases to leave out.")] = None
    output: Output = Format.text


@dataclass(frozen=True, kw_only=True)
class WorkflowFlags(RunFlags):
    """Those that init, join, reset and apply add."""

    config: Annotated[str | None, typer.Option(help="A kubeadm configuration file, or - for stdin.")] = None
    cri_socket: Annotated[str | None, typer.Option(help="The container runtime's socket. Default: detected.")] = None


def split_words(workflow: Workflow[Any], words: list[str] | None) -> tuple[str | None, list[str]]:
    """The phase named in `phase certs ca` or `phase certs/ca`, and the other arguments."""
    if not words or words[0] != "phase":
        return None, words or []
    if len(words) == 1:
        fix = f"`joinctl {workflow.name} --help` lists the phases"
        raise InputError(Problem(code="UnknownPhase", cause="`phase` needs a phase's name", fix=fix))
    name, rest = words[1], words[2:]
    is_group = any(known.startswith(f"{name}/") for known in workflow.names())
    if is_group and rest and not set(rest[0]) & set(".:"):  # An endpoint has a dot or a port.
        return f"{name}/{rest[0]}", rest[1:]
    return name, rest


def select(workflow: Workflow[Any], flags: RunFlags, configured_skips: tuple[str, ...]) -> Selection:
    """As in kubeadm, --skip-phases replaces the configuration's list, unless it is empty."""
    phase, _ = split_words(workflow, flags.words)
    given = listed(flags.skip_phases)
    source = Source("--skip-phases" if given else getattr(flags, "config", None) or "skipPhases")
    skipped = workflow.resolve(given or configured_skips, source)
    if phase is None:
        chosen = frozenset(step.name for step in workflow.phases) - skipped
        return Selection(chosen=chosen, skipped=skipped, whole=True)
    chosen = workflow.resolve([phase]) - (skipped if given else frozenset())
    return Selection(chosen=chosen, skipped=skipped - chosen, whole=False)


def refuse_extra(workflow: Workflow[Any], words: list[str]) -> None:
    if words:
        cause, fix = f"unexpected argument {words[0]!r}", f"see `joinctl {workflow.name} --help`"
        raise InputError(Problem(code="InvalidFlag", cause=cause, fix=fix))


def describe(workflow: Workflow[Any], summary: str) -> str:
    """The command's help, with its phases."""
    width = max(map(len, workflow.names()))
    rows = [f"  {phase.name:{width}}  {phase.help}" for phase in workflow.phases]
    aliases = [f"  {name:{width}}  {', '.join(real)}" for name, real in workflow.aliases.items()]
    text = f"{summary}\n\n\b\nPhases, each runnable alone as `joinctl {workflow.name} phase NAME`:\n" + "\n".join(rows)
    return text + ("\n\n\b\nkubeadm's names for them:\n" + "\n".join(aliases) if aliases else "")


def execute(workflow: Workflow[R], flags: RunFlags, machine: Machine, prepare: Callable[[], R]) -> None:
    """`prepare` reads the input. Its failures, like any other, end up in the result.

    An ordinary user may run phases that write to folders of their own, and then leaves no lock and no result in /run.
    """
    folder, disk = machine.layout.run, machine.disk
    log = Log()
    run: R | None = None
    failure: JoinctlError | None = None
    with signals.deaf(), ExitStack() as held, events.listening(log):
        try:
            with signals.interruptible():
                run = prepare()
                if not run.changes.dry_run and disk.may_write(folder):
                    held.enter_context(disk.lock(folder))
                _run(workflow, run)
        except Exception as error:
            failure = _explained(error)
            if run:
                run.changes.undo()
        result = log.result(workflow.name, run, failure, whole=(flags.words or [""])[0] != "phase")
        dry_run = run.changes.dry_run if run else flags.dry_run
        if not dry_run and disk.may_write(folder) and not isinstance(failure, lock.Busy):
            store(disk, folder / f"{workflow.name.replace(' ', '-')}.json", result)
    if flags.output is Format.json:
        output.print_json(result | (run.report.secrets if run and not failure else {}))
    elif run and run.report.text and not failure:
        print(terminal.prose(run.report.text, sys.stdout))
    if failure:
        raise output.Reported(failure, unchanged=not result["changed"]) from failure
    if dry_run:
        output.say("Dry run: nothing was changed.")
    elif run and not run.report.text and terminal.width(sys.stderr):  # There, each change was only a live line.
        output.say("Done." if result["changed"] else "Nothing was changed.")


def _run(workflow: Workflow[R], run: R) -> None:
    run.start()
    chosen = [phase for phase in workflow.phases if phase.name in run.selection.chosen]
    if not run.selection.whole and not any(phase.applies(run) for phase in chosen):
        for phase in chosen:
            events.note(f"{phase.name} has nothing to do here: it applies {phase.when.text if phase.when else ''}")
    try:
        # One at a time, a dry run's output reads in order.
        runner.run(workflow, run.selection.chosen, run, overlap=run.machine.overlaps and not run.changes.dry_run)
    except runner.AlreadyDone as done:
        run.report.result["alreadyDone"], run.report.text = True, str(done)
    run.finish()


def _explained(error: Exception) -> JoinctlError:
    if isinstance(error, JoinctlError):
        return error
    fix = "this is a fault in joinctl; run again with --v=5 and report the output"
    explained = JoinctlError(Problem(code="InternalError", cause=f"{type(error).__name__}: {error}", fix=fix))
    explained.__cause__ = error
    return explained
