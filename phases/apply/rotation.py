"""The phases of `joinctl apply` that are a rotation's own. A stage's other files go with their components."""

from functools import partial

from joinctl.change.certificate_settings import files_of
from joinctl.change.decide.renew import kubelet_files
from joinctl.change.model import Step
from joinctl.change.rotation import authority_files, progress
from joinctl.engine.graph import Condition, Phase
from joinctl.errors import JoinctlError, Problem
from joinctl.node.plan import KUBELET
from joinctl.phases.apply.endpoint import ApplyRun
from joinctl.phases.change import kubelet_credentials
from joinctl.pki import renewal
from joinctl.pki.renewal import KUBELET_CONF


def _prepare(run: ApplyRun) -> None:
    for step in run.change.first_steps:
        run.rollout.change(step)


def _renew_kubelet(run: ApplyRun) -> None:
    """A control plane signs its own. A worker asks with its present certificate, which the cluster approves."""
    assert run.change.stage
    cp, read = files_of(run.change.plan.settings, run.layout), run.changes.read
    if run.change.plan.spec.control_plane:
        pair = renewal.successor(renewal.held(KUBELET_CONF, cp, read), cp, read, guessed=True)
    else:
        what = f"request a client certificate for system:node:{run.observed.installed.name}"
        pair = run.changes.act(what, partial(kubelet_credentials.request, run)) or (b"", b"")
    if authority_files.is_from_going(pair[0], run.change.stage.rotation):
        cause = "the cluster still signs the kubelets' certificates with the CA that is to go"
        fix = "have the controller manager's --cluster-signing-* flags name the cluster's CA, or leave them out"
        raise JoinctlError(Problem(code="OldKeyAccepted", cause=cause, fix=fix))
    run.rollout.change(Step(KUBELET, tuple(kubelet_files(run.now(), pair)), restart=True))


PREPARE = Phase[ApplyRun](
    name="rotation/prepare",
    help="Put the new key on disk, and give the signer a file of its own",
    run=_prepare,
    after=("lease",),
    when=Condition("at a new stage of a rotation", lambda run: bool(run.change.first_steps)),
)
RENEW_KUBELET = Phase[ApplyRun](
    name="rotation/kubelet",
    help="Give the kubelet a client certificate from the new CA, and restart it",
    run=_renew_kubelet,
    after=(KUBELET,),
    when=Condition("once the new CA signs", lambda run: bool(run.change.stage and run.change.stage.renews_kubelet)),
)


def marks(run: ApplyRun) -> dict[str, str]:
    """Other nodes count on this one, so only a run of every phase sets it."""
    is_whole = run.selection.whole and not run.selection.skipped
    return run.change.stage.rotation.mark if run.change.stage and is_whole else {}


def conclude(run: ApplyRun) -> None:
    if run.change.stage and marks(run):
        rotation = run.change.stage.rotation
        run.report.result["rotation"] = {"subject": rotation.subject, "stage": rotation.stage}
        reached = f"This node has reached the stage {rotation.stage} of {progress.title(rotation)}."
        run.report.text = "\n".join(filter(None, (run.report.text, f"{reached} `joinctl status` says what is next.")))
