import threading

import pytest

from joinctl.engine import events, runner, waiting
from joinctl.engine.graph import Condition, Phase, Workflow
from joinctl.errors import DeadlineError, InputError, JoinctlError, Problem


def phase(name, after=(), run=None, when=None):
    return Phase(name=name, help=name, run=run or (lambda log: log.append(name)), after=after, when=when)


def toy(*phases):
    phases = phases or (phase("a"), phase("g/x", ("a",)), phase("g/y", ("g/x",)), phase("z", ("g",)))
    return Workflow(name="toy", phases=phases, aliases={"old/one": ("a", "z")})


def run_all(workflow, skip=()):
    log = []
    runner.run(workflow, {step.name for step in workflow.phases} - set(skip), log)
    return log


@pytest.mark.parametrize(
    ("name", "meant"),
    [("g", {"g/x", "g/y"}), ("g/all", {"g/x", "g/y"}), ("g/y", {"g/y"}), ("old/one", {"a", "z"}), ("old", {"a", "z"})],
)
def test_names_groups_and_aliases_select_phases(name, meant):
    assert toy().resolve([name]) == meant


def test_every_unknown_name_is_reported_with_the_nearest():
    with pytest.raises(InputError) as caught:
        toy().resolve(["g/xx", "a", "nonsense"])
    assert [problem.fix for problem in caught.value.problems] == [
        "did you mean g/x?",
        "`joinctl toy --help` lists the phases",
    ]


def test_a_phase_cannot_be_declared_before_one_that_it_needs():
    with pytest.raises(ValueError, match="comes before"):
        toy(phase("a", ("b",)), phase("b"))


def test_a_skipped_phase_still_orders_its_neighbours():
    assert run_all(toy(), skip=["g/x", "g/y"]) == ["a", "z"]


def test_a_phase_that_does_not_apply_is_silent():
    seen = []
    with events.listening(seen.append):
        assert run_all(toy(phase("a"), phase("b", ("a",), when=Condition("never", lambda _: False)))) == ["a"]
    assert [(event.kind, event.phase) for event in seen] == [("started", "a"), ("finished", "a")]


def test_independent_phases_overlap():
    both = threading.Barrier(2, timeout=30)
    meet = [phase(name, run=lambda log: log.append(both.wait())) for name in "ab"]
    assert sorted(run_all(toy(*meet))) == [0, 1]


def test_a_failure_ends_the_phases_under_way_and_starts_no_other():
    log, waiting_now = [], threading.Event()

    def slow(_):
        waiting_now.set()
        try:
            waiting.pause(300)
        finally:
            log.append("slow ended")

    def failing(_):
        waiting_now.wait(30)
        raise JoinctlError(Problem(code="Toy", cause="no"))

    workflow = toy(phase("slow", run=slow), phase("bad", run=failing), phase("later", ("bad",)))
    with pytest.raises(JoinctlError) as caught:
        runner.run(workflow, {"slow", "bad", "later"}, log)
    assert (caught.value.phase, log) == ("bad", ["slow ended"])
    assert not waiting.cancelled.is_set()  # Taking steps back has to be able to wait.


def test_a_wait_gives_up_with_the_last_reason():
    reasons = iter(["first", *["second"] * 1000])

    def probe():
        raise waiting.NotYet(next(reasons), code="Toy", fix="try")

    with pytest.raises(DeadlineError, match="second; gave up") as caught:
        waiting.until(probe, timeout=0.3, interval=0.01)
    assert (caught.value.code, caught.value.exit_code) == ("Toy", 5)
