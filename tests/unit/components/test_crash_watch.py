"""When a crash counts as repeated, and which log lines are shown."""

from types import SimpleNamespace

import pytest

from joinctl.config.layout import Layout
from joinctl.config.model import Timeouts
from joinctl.engine.changes import Changes
from joinctl.errors import JoinctlError
from joinctl.host import logs
from joinctl.host.cri import Container, Exit
from joinctl.phases.common.kubelet import KubeletService


class Machine:
    """Stands in for the clock, systemd and the runtime."""

    def __init__(self):
        self.now, self.log, self.listed, self.ends, self.layout = 1000.0, [], [], {}, Layout()
        self.kubelet("running", start=1, restarts=0)
        self.clock = SimpleNamespace(time=lambda: self.now, monotonic=lambda: self.now)
        self.systemd = SimpleNamespace(show=lambda *_: self.unit, journal=lambda *_: self.log)
        self.disk = SimpleNamespace(exists=lambda path: path.stem in ("etcd", "kube-apiserver"))
        self.service = KubeletService(self, Changes(dry_run=True), "cp1", self.runtime(), Timeouts())

    def runtime(self, *_, **__):
        return SimpleNamespace(containers=lambda: self.listed, exit_of=self.ends.__getitem__)

    def kubelet(self, state, *, start, restarts):
        self.unit = {"SubState": state, "NRestarts": str(restarts), "ExecMainStatus": "1"}
        self.unit["ExecMainStartTimestampMonotonic"] = str(start)

    def container(self, attempt, *, exited=True, name="etcd", uid="a", ago=0, of="etcd"):
        pod = {"pod": f"{of}-cp1", "namespace": "kube-system", "pod_uid": uid, "created": self.now}
        new = Container(id=f"{uid}{attempt}", name=name, attempt=attempt, running=not exited, exited=exited, **pod)
        self.listed = [*(old for old in self.listed if old.name != name), new]
        self.ends[new] = Exit(finished=self.now - ago, code=1, reason="Error", message="it broke", log=None)

    def after(self, seconds):
        self.now += seconds
        try:
            self.service.crashes.check()
        except JoinctlError as error:
            return error.problems[0]
        return None


@pytest.fixture
def machine():
    machine = Machine()
    machine.service.watch("etcd")
    return machine


def test_a_third_crash_ends_the_wait_even_if_the_second_was_never_seen(machine):
    machine.container(0)
    assert machine.after(1) is None
    machine.container(2)
    problem = machine.after(1)
    assert (problem.code, problem.detail) == ("ComponentCrashing", ("it broke",))


@pytest.mark.parametrize(("apart", "ends"), [(2, False), (20, True)])
def test_two_crashes_count_only_when_they_are_apart(machine, apart, ends):
    machine.container(0)
    assert machine.after(apart) is None
    machine.container(1)
    assert bool(machine.after(1)) == ends


@pytest.mark.parametrize(("needed", "name"), [("etcd", "kube-apiserver"), ("kube-apiserver", "kube-scheduler")])
def test_crashes_end_the_wait_only_once_one_has_come_with_what_it_needs_serving(machine, needed, name):
    machine.service.watch(needed, name)
    slow = next(each for each in machine.service.crashes.watched if each.name == needed)
    slow.is_serving = lambda: False
    for attempt in range(4):
        machine.container(attempt, name=name, of=name)
        assert machine.after(20) is None
    slow.is_serving = lambda: True
    assert machine.after(20) is None
    machine.container(4, name=name, of=name)
    assert machine.after(1).cause.startswith(f"{name} has crashed 5 times")


def test_a_pod_without_its_cgroup_is_stalled_once_no_other_is_starting(machine):
    failure = 'failed to ensure that the pod: 1 cgroups exist and are correctly applied" pod="kube-system/{}-cp1"'
    retry, made = machine.service.retry_stalled, machine.service.changes.made
    retry()
    machine.log = [failure.format("kube-apiserver")]
    retry()
    assert made == []
    machine.container(0, exited=False)
    retry()
    assert made == ["restart the kubelet, which failed to make a cgroup for kube-apiserver"]


def test_crashes_from_before_the_watch_or_of_an_earlier_pod_do_not_count(machine):
    machine.container(5, ago=1)
    assert machine.after(20) is None
    machine.container(6)
    assert machine.after(20) is None
    machine.container(7, uid="b")
    assert machine.after(200) is None


def test_a_crashing_sidecar_does_not_end_the_wait_but_an_init_container_does(machine):
    machine.container(0, exited=False)
    for attempt in range(4):
        machine.container(attempt, name="extra")
        assert machine.after(10) is None
    machine.listed = machine.listed[1:]
    assert machine.after(10) is None
    machine.container(5, name="extra")
    assert "the container extra of etcd" in machine.after(10).cause


def test_the_kubelet_may_crash_once_whatever_came_before(machine):
    machine.log = ["Flag --x has been deprecated", 'E0101 10:00:00.000000 1 run.go:72] "command failed" err="swap"']
    machine.kubelet("auto-restart", start=1, restarts=40)
    assert machine.after(1) is None
    machine.kubelet("running", start=2, restarts=41)
    assert machine.after(100) is None
    machine.kubelet("auto-restart", start=2, restarts=41)
    problem = machine.after(1)
    assert (problem.code, problem.detail) == ("KubeletCrashing", ('run.go:72] "command failed" err="swap"',))


def test_a_restart_that_was_asked_for_is_no_crash(machine):
    for start in range(5):
        machine.kubelet("running", start=start, restarts=0)
        assert machine.after(10) is None


def test_only_a_second_failed_pull_ends_the_wait(machine):
    line = 'E0101 10:00:00.0 1 pod_workers.go] "Error syncing pod" err="{}: not found" pod="kube-system/etcd-cp1"'
    machine.log = [line.format("ErrImagePull"), line.format("ImagePullBackOff: ErrImagePull")]
    assert machine.after(5) is None
    machine.log.append(line.format("ErrImagePull"))
    assert machine.after(5).code == "ImagePull"


def test_the_error_is_picked_out_of_a_usage_text():
    data = b"2026-01-01T00:00:00Z stderr F flag provided but not defined: -x\n"
    data += b"2026-01-01T00:00:00Z stdout F   --name 'a'\n" * 300
    assert logs.telling(logs.from_container(data)) == ("flag provided but not defined: -x",)


def test_what_was_logged_long_before_the_end_is_not_quoted():
    old, new = "2026-01-01T09:00:00.123456789Z stderr F Error: old", "2026-01-01T12:59:30.1+01:00 stderr F stopping"
    lines = logs.from_container(f"{old}\n{new}\n".encode(), logs.moment("2026-01-01T12:00:00Z"))
    assert logs.telling(lines) == ("stopping",)


@pytest.mark.parametrize(
    "after",
    [
        [],
        ["Started kubelet.service - kubelet.", "E0101 10:00:00.0 1 a.go:1] not yet fatal"],
        ["kubelet.service: Start request repeated too quickly.", "kubelet.service: Failed with result 'exit-code'."],
    ],
)
def test_only_the_last_run_that_failed_is_quoted(after):
    def run(line):
        return ["Started kubelet.service - kubelet.", line, "kubelet.service: Failed with result 'exit-code'."]

    journal = [*run("Error: mended since"), *run("E0101 10:00:00.0 1 a.go:1] new"), *after]
    assert logs.telling(logs.last_failure(journal)) == ("a.go:1] new",)


def test_a_full_disk_is_named_whatever_it_stopped():
    assert logs.crash("etcd", "etcd crashed", ("write wal: no space left on device",)).code == "DiskFull"
