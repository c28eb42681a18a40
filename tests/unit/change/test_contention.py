"""A control plane that was paused, or that planned from older settings, writes nothing over another's work."""

import copy
from types import SimpleNamespace

import pytest

from joinctl.change.deltas import Delta
from joinctl.cluster.api import Api, path_of
from joinctl.config.model import Timeouts
from joinctl.engine.changes import Changes
from joinctl.engine.disk import Disk
from joinctl.engine.journal import Journal
from joinctl.engine.waiting import Clock
from joinctl.errors import DeadlineError
from joinctl.objects.core import config_map
from joinctl.phases.change.lease import Lease
from joinctl.phases.change.objects import Objects


class Server:
    update, clock, timeout = Api.update, Clock(), 1

    def __init__(self, *bodies):
        self.stored = {path_of(body): body for body in bodies}

    def get(self, target):
        return copy.deepcopy(self.stored.get(target))

    def replace(self, body):
        self.stored[path_of(body)] = body

    def once(self, method, target, body=None):
        return self.get(target) if method == "GET" else self.replace(body)


def settings(text):
    return config_map("kubeadm-config", {"ClusterConfiguration": text})


def objects(tmp_path, server):
    return Objects(Clock(), lambda: server, Changes(), Journal(tmp_path / "journal", Disk()), Timeouts(), lambda: None)


def test_an_upload_expects_what_the_plan_saw(tmp_path):
    old, theirs = settings("a: 1\n"), settings("a: 1\nb: 2\n")
    writer = objects(tmp_path, server := Server(theirs))
    with pytest.raises(DeadlineError) as raised:
        writer.apply([Delta(old, settings("a: 3\n"))], {"kubeadm-config": old})
    assert (raised.value.code, server.get(path_of(old)), writer.journal.notes.objects) == (
        "ChangedMeanwhile",
        theirs,
        (),
    )


def test_a_plan_made_with_no_api_server_uploads_only_its_own_fields(tmp_path):
    old = settings("a: 1\n")
    objects(tmp_path, server := Server(settings("a: 1\nb: 2\n"))).apply([Delta(old, settings("a: 3\n"))], {})
    assert server.get(path_of(old)) == settings("a: 3\nb: 2\n")


@pytest.mark.parametrize("gives_it_back", [False, True])
def test_a_holder_that_was_paused_finds_that_another_has_had_the_turn(monkeypatch, gives_it_back):
    clock, server = SimpleNamespace(now=1), Server()
    monkeypatch.setattr(Clock, "monotonic", lambda _: clock.now)
    paused = Lease(Clock(), lambda: server)
    paused.take("cp1")
    clock.now += 30
    paused.check()
    (lease,) = server.stored.values()
    lease["spec"]["holderIdentity"] = "" if gives_it_back else "cp2"
    clock.now += 90
    with pytest.raises(DeadlineError, match="another has had the turn"):
        paused.check()
    paused.release()
    assert next(iter(server.stored.values())) is lease
