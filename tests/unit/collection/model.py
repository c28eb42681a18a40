"""A cluster as the collection's plan sees it, and what each step does to it."""

from dataclasses import dataclass, field

from ansible_collections.joinctl.kubernetes.plugins.plugin_utils import goals
from ansible_collections.joinctl.kubernetes.plugins.plugin_utils.cluster import Cluster, numbers
from ansible_collections.joinctl.kubernetes.plugins.plugin_utils.upgrade import REASON

RELEASES = ["v1.31.4", "v1.32.3", "v1.33.4", "v1.34.3"]
GOAL = {"name": "cluster", "batch": "50%", "via": [], "encrypt": False, "config": "cluster.yaml"}
GOAL |= {"key": "", "finish": False, "abort": False, "node": "", "drain_timeout": "5m"}


@dataclass
class Machine:
    role: str | None = None
    version: str | None = None
    kubelet: str | None = RELEASES[1]
    running: str | None = None
    drained: str | None = None
    settings: int = 0
    look: dict = field(default_factory=dict)  # Fields that take the place of the usual ones.


class Model:
    def __init__(self, *names):
        self.machines = {name: Machine() for name in names}
        self.planes = [name for name in names if name.startswith("cp")]
        self.version, self.rotation, self.next, self.done, self.settings = None, None, [], [], 0

    def look(self, name):
        machine = self.machines[name]
        return {
            "name": machine.role and name,
            "role": machine.role,
            "remembers": True,
            "caCertHashes": ["sha256:1"],
            "version": machine.version,
            "kubelet": machine.kubelet,
            "encrypts": False,
            "unfinished": None,
            "upgradingTo": None,
            "pending": "a change" * bool(machine.role and machine.settings != self.settings),
            "taints": [],
            "refusal": None,
            "settings": "digest",
        } | machine.look

    def status(self):
        assert self.version, "there is no cluster to ask"
        rows = [
            {"name": name, "role": each.role, "drainedFor": each.drained}
            | {"versions": {"kubelet": each.running}, "behind": {"settings": False}}
            for name, each in self.machines.items()
            if each.running
        ]
        own = {"caCertHashes": ["sha256:1"], "encrypts": False}
        known = {"version": self.version, "rotation": self.rotation, "next": self.next, "releases": RELEASES}
        return known | {"nodes": rows, "own": own}

    def plan(self, version=RELEASES[1], *, limit=None, rounds=(), check=False, **goal):
        cluster = Cluster(
            hosts={name: self.look(name) for name in limit or self.machines},
            control_planes=self.planes,
            lead=next((name for name in self.planes if self.machines[name].role), self.planes[0]),
            read_status=self.status,
            goal=GOAL | {"version": version} | goal,
        )
        return goals.plan(cluster, rounds, check=check)

    def titles(self, *arguments, **options):
        return [f"{' '.join(step['hosts'])}: {step['title']}" for step in self.plan(*arguments, **options)[0]]

    def run(self, *arguments, stop=-1, **options):
        """Whether it came to its end, and was not killed after `stop` actions."""
        rounds = ()
        while True:
            steps, rounds = self.plan(*arguments, rounds=rounds, **options)
            if not steps:
                return True
            for step in steps:
                self.done.append(step)
                for _ in self._actions(step):
                    if not (stop := stop - 1):
                        return False
            if steps[-1]["last"]:
                return True

    def _actions(self, step):
        """It yields wherever a run can be killed."""
        job, version, chosen = step["job"], step.get("version"), [self.machines[name] for name in step["hosts"]]
        if job == "kubelet":
            for machine in chosen:
                machine.drained = machine.drained or REASON
            yield
        for name, machine in zip(step["hosts"], chosen, strict=True):
            if job == "init":
                assert not self.version, "a second cluster"
                self.version = machine.kubelet
            if job in ("init", "join"):
                assert numbers(machine.kubelet)[:2] == numbers(self.version)[:2]
                machine.role, machine.running = "control-plane" if name in self.planes else "worker", machine.kubelet
                machine.version = self.version if name in self.planes else None
            if job in ("init", "join", "apply"):
                machine.settings = self.settings
            if job == "upgrade":
                assert step["first"] or version == self.version
                assert all(numbers(version)[1] - numbers(each.running)[1] <= 1 for each in self._up()), (
                    "a minor skipped"
                )
                self.version = machine.version = version
            if job in ("package", "kubelet"):
                machine.kubelet = version
            if job == "kubelet":
                assert all(each.version in (None, version) for each in self._up()), "newer than an API server"
                machine.running = version
            yield
        for machine in (each for each in chosen if job == "kubelet" and each.drained == REASON):
            machine.drained = None

    def _up(self):
        return [each for each in self.machines.values() if each.role]
