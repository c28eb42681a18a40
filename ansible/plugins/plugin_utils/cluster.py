"""What one round has seen of the hosts and their cluster, and the shapes that steps take."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from .refusal import Refusal

Json = dict[str, Any]
Step = Json  # Its `job` names a file of the role's tasks, which its `hosts` run together.


def numbers(version: str | None) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version or "")[:3]))


@dataclass(frozen=True, kw_only=True)
class Cluster:
    hosts: Mapping[str, Json]  # What the module `node` has seen on each host of the run that answered.
    control_planes: Sequence[str]  # The whole group, whatever --limit says.
    lead: str  # The control plane that acts for the cluster.
    read_status: Callable[[], Json]  # It fails while no API server answers, which a step may have to mend first.
    goal: Json  # The playbook's name and variables.

    @cached_property
    def status(self) -> Json:
        return self.read_status()

    @cached_property
    def rows(self) -> dict[str, Json]:
        """Each member's line of the status."""
        by_name = {row["name"]: row for row in self.status["nodes"]}
        return {host: by_name[node["name"]] for host, node in self.members.items() if node["name"] in by_name}

    @cached_property
    def members(self) -> dict[str, Json]:
        """The hosts that have finished their init or join: the lead first, then the other control planes."""
        found = [host for host, node in self.hosts.items() if node.get("role") and not self.is_new(host)]
        found.sort(key=lambda host: (host != self.lead, host not in self.control_planes))
        return {host: self.hosts[host] for host in found}

    def is_new(self, host: str) -> bool:
        return not self.hosts[host].get("role") or self.hosts[host]["unfinished"] in ("init", "join")

    def in_turn(self, hosts: Sequence[str]) -> Iterator[list[str]]:
        """Control planes one at a time, then workers in batches."""
        yield from ([host] for host in hosts if host in self.control_planes)
        workers = [host for host in hosts if host not in self.control_planes]
        asked = re.fullmatch(r"([1-9]\d*) ?(%?)", str(self.goal["batch"]).strip())
        if not asked:
            raise Refusal.of(f"joinctl_worker_batch is {self.goal['batch']!r}", "give a number, or a share such as 20%")
        everyone = sum(host not in self.control_planes for host in self.members)
        size = max(1, int(asked[1]) * everyone // 100 if asked[2] else int(asked[1]))
        yield from (workers[start : start + size] for start in range(0, len(workers), size))

    def hosts_of(self, names: Sequence[str], job: str) -> list[str]:
        """For a job that cannot go on without these Nodes."""
        found = {node["name"]: host for host, node in self.members.items()}
        if missing := [name for name in names if name not in found]:
            fix = "add them to the inventory, and to any --limit; or take one that is gone out with remove.yml"
            raise Refusal.of(f"{job} needs {', '.join(missing)}, which this run does not have", fix)
        return [host for name, host in found.items() if name in names]

    def step(self, job: str, hosts: Sequence[str], title: str, **more: object) -> Step:
        return {"job": job, "hosts": list(hosts), "title": title, "lead": self.lead, "last": False, **more}

    def command(self, hosts: Sequence[str], words: Sequence[str], *, gate: bool = False) -> Step:
        return self.step("command", hosts, f"joinctl {' '.join(words)}", words=list(words), gate=gate)

    def on_lead(self, words: Sequence[str], *, gate: bool = False) -> Step:
        """One host of the run hands it on, since --limit may have left the lead out."""
        return self.command([self._via], words, gate=gate) | {"on": self.lead}

    def gate(self) -> Step:
        return self.step("gate", [self._via], "wait until all is well")

    @property
    def _via(self) -> str:
        return self.lead if self.lead in self.hosts else next(iter(self.hosts))
