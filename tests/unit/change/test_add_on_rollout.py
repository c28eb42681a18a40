"""When the wait for an add-on's rollout ends. The API server and the clock are fakes."""

from types import SimpleNamespace

import pytest

from joinctl.engine import waiting
from joinctl.errors import JoinctlError
from joinctl.objects.core import resource
from joinctl.phases.change import add_ons
from joinctl.phases.change.add_ons import AddOnRollout


def daemon_set(updated, available):
    status = {"desiredNumberScheduled": 3, "currentNumberScheduled": 3, "observedGeneration": 2}
    status |= {"updatedNumberScheduled": updated, "numberAvailable": available}
    spec = {"selector": {"matchLabels": {"k8s-app": "kube-proxy"}}}
    return resource("apps/v1", "DaemonSet", "kube-proxy", metadata={"generation": 2}, spec=spec, status=status)


def stuck(uid):
    status = {"name": "kube-proxy", "image": "proxy:new", "state": {"waiting": {"reason": "ImagePullBackOff"}}}
    return {"metadata": {"name": uid, "uid": uid}, "status": {"containerStatuses": [status]}}


@pytest.fixture
def roll(monkeypatch):
    """Waits while the workload goes through `states`, one a second, and gives the seconds that it took."""
    clock = SimpleNamespace(now=0)
    monkeypatch.setattr(waiting.Clock, "monotonic", lambda _: clock.now)
    monkeypatch.setattr(waiting.cancelled, "wait", lambda _: setattr(clock, "now", clock.now + 1))

    def wait(before, *states, pods=()):
        api = SimpleNamespace(get=lambda _: states[min(clock.now, len(states) - 1)], items=lambda *_, **__: pods)
        api.transport = None
        AddOnRollout(before, {"old"}, lambda: api, 50, waiting.Clock()).wait()
        return clock.now

    return wait


def test_it_ends_only_once_every_pod_is_new_and_has_stayed_available(roll):
    states = [daemon_set(1, 2), daemon_set(2, 2), daemon_set(3, 3), daemon_set(3, 2), daemon_set(3, 3)]
    assert roll(daemon_set(3, 3), *states) == 4 + add_ons._SETTLED


def test_a_new_pod_that_keeps_failing_ends_it_with_the_cause(roll):
    with pytest.raises(JoinctlError, match="cannot pull proxy:new"):
        roll(daemon_set(3, 3), daemon_set(1, 2), pods=[stuck("new")])


def test_a_pod_that_was_down_before_does_not_fail_it(roll):
    assert roll(daemon_set(3, 2), daemon_set(1, 2), pods=[stuck("old")]) == add_ons._STALLED
