"""The phases of `joinctl adopt`."""

import shlex
from collections.abc import Iterable
from functools import partial

from joinctl.change import showing
from joinctl.change.decide.adopt import Adoption, AdoptRequest, decide
from joinctl.change.pending import Pending
from joinctl.engine.compare import compare
from joinctl.engine.graph import Condition, Phase
from joinctl.engine.wants import Want
from joinctl.phases.change import replan
from joinctl.phases.change.run import ChangeRun, ChangeWorkflow

AdoptRun = ChangeRun[AdoptRequest, Adoption]


def _write(run: AdoptRun, wants: Iterable[Want]) -> None:
    """The files are the operator's, so they stay out of the journal, and no rollback takes them away."""
    for change in compare(wants, run.machine.disk.look):
        run.changes.act(change.what, partial(run.machine.disk.make, change.want))


def _record(run: AdoptRun) -> None:
    for step in run.change.steps:
        run.rollout.change(step)


def _finish(run: AdoptRun) -> None:
    """Ends with the edits that belong in the cluster's settings, and the commands that put them there."""
    replan.store(run, with_node=not run.observed.ask.unreachable())
    offer, file = run.change.offer, run.request.file
    run.report.result["sharedEdits"] = None
    if not (offer and offer.fields):
        return
    name = shlex.quote(str(file or "cluster.yaml"))
    commands = [*[f"joinctl adopt --write-config {name}"] * (not file), f"joinctl apply --config {name}"]
    (shown,) = showing.as_json([Pending.of("", offer.fields)])["differences"]
    run.report.result["sharedEdits"] = {"fields": shown["fields"], "restarts": [*offer.restarts], "commands": commands}
    restarts = f"{', '.join(offer.restarts)}, since the setting writes more than the edit did"
    run.report.text = "\n".join(
        [
            "Every control plane has these edits. In the ClusterConfiguration, one that joins gets them too:",
            *(f"  {line}" for line in showing.lines(offer.fields)),
            f"To store them, which restarts {restarts if offer.restarts else 'nothing'}:",
            *(f"  {command}" for command in commands),
            "Then run `joinctl apply` on the other control planes.",
        ]
    )


ADOPT = ChangeWorkflow[AdoptRequest, Adoption](
    name="adopt",
    decide=decide,
    plans=True,
    finish=_finish,
    phases=(
        Phase(
            name="write-config",
            help="Write the cluster's settings, with the edits that all control planes share",
            run=lambda run: _write(run, run.change.config),
            when=Condition("with --write-config", lambda run: run.request.file is not None),
        ),
        Phase(
            name="write-patches",
            help="Write the hand edits as patches",
            run=lambda run: _write(run, run.change.patches),
            after=("write-config",),
            when=Condition("with --write-patches", lambda run: run.request.folder is not None),
        ),
        Phase(
            name="record", help="Store what this node is, with its hand edits", run=_record, after=("write-patches",)
        ),
    ),
)
