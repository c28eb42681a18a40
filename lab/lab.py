"""A set of machines on one private network."""

import contextlib
import itertools
import os
import re
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from lab import binaries, cache, cgroups, debian, disk, keeper, network, process, product, requirements, turns
from lab.disk import Machine
from lab.node import Node
from lab.process import Argument, LabError, Result
from lab.release import release

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


def together(action: Callable[[Item], Outcome], items: Iterable[Item]) -> list[Outcome]:
    """Runs `action` on every item at once."""
    pool = ThreadPoolExecutor(max_workers=64)
    try:
        return list(pool.map(action, items))
    finally:
        pool.shutdown(wait=False)  # After Ctrl-C, closing the lab is what ends the actions.


class Lab:
    """A context manager. It waits for its turn on entry, and leaves nothing behind but the cache.

    `joinctl` is what to install in the nodes: a wheel or a pip URL, in place of this checkout.
    """

    def __init__(
        self, version: str = binaries.NEWEST, *, family: network.Family = "ipv4", joinctl: Argument | None = None
    ) -> None:
        self.version, self.family = version.removeprefix("v"), family
        self.machines: dict[str, Node] = {}
        self.folder = keeper.state()
        self._source = joinctl
        self._numbers = itertools.count(network.FIRST_MACHINE)
        self._kept = False

    def __enter__(self) -> "Lab":
        requirements.check(self.family)
        with contextlib.ExitStack() as undo:
            undo.callback(os.umask, os.umask(0o022))  # The layers' folders become the nodes' /usr and /etc.
            release(self.version)
            self._turn = undo.enter_context(turns.take(cache.folder() / "queue"))
            keeper.sweep()
            self.folder.mkdir(mode=0o700)
            self._groups = [hierarchy.parent / f"joinctl-lab-{os.getpid()}" for hierarchy in cgroups.hierarchies()]
            (self.folder / "cgroups").write_text("".join(f"{group}\n" for group in self._groups))
            self._keeper = keeper.start(self._turn)
            undo.callback(self._release)
            self._build_switch()
            self._joinctl = product.layers(self._source, self.folder / "joinctl")
            self._undo = undo.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._undo.close()

    def keep(self) -> None:
        """Leaves the lab up after this process, until `scripts/lab down`."""
        self._kept = True

    def __getitem__(self, name: str) -> Node:
        return self.machines[name]

    def add(
        self,
        name: str,
        *,
        version: str | None = None,
        kubernetes: bool = True,
        kubeadm: bool = False,
        joinctl: bool = True,
        share: Sequence[Path] = (),
    ) -> Node:
        """Makes a machine, which has its address but is not started.

        Without `kubernetes` it has no runtime and no kubelet. Without `kubeadm` it gets that package only when
        kubeadm is first run there. Folders in `share` appear read-only at the same path.
        """
        folder = self._folder_for(name)
        version = version or self.version
        layers = [*(self._joinctl if joinctl else []), *([release(version).layer] if kubernetes else []), debian.root()]
        machine = Machine(
            number=self._next_number(),
            family=self.family,
            switch=self._keeper.pid,
            cgroups=self._groups_for(name),
            layers=[str(layer) for layer in layers],
            shared=[str(folder.resolve()) for folder in share],
            kubernetes=kubernetes,
            version=version,
        )
        disk.create(folder, machine, kubeadm=kubeadm)
        return self.machines.setdefault(name, Node(folder))

    def clone(self, original: Node, name: str, *, same_id: bool = False) -> Node:
        """Boots a copy of a machine's disk under another name and address. `same_id` keeps /etc/machine-id."""
        folder = self._folder_for(name)
        machine = replace(original.machine, number=self._next_number(), cgroups=self._groups_for(name))
        disk.copy(original.folder, folder, machine)
        if not same_id:
            disk.renew_id(folder)
        self.start(self.machines.setdefault(name, Node(folder)))
        return self.machines[name]

    def move(self, node: Node) -> None:
        """Restarts a machine with another address."""
        node.stop()
        node.machine = replace(node.machine, number=self._next_number())
        disk.place(node.folder, node.machine)
        node.start()

    def start(self, *nodes: Node) -> None:
        together(Node.start, nodes)

    def nodes(self, *names: str, version: str | None = None, kubeadm: bool = False) -> list[Node]:
        """Adds Kubernetes nodes and boots them together."""
        nodes = [self.add(name, version=version, kubeadm=kubeadm) for name in names]
        self.start(*nodes)
        return nodes

    def node(self, name: str, *, version: str | None = None, kubeadm: bool = False) -> Node:
        return self.nodes(name, version=version, kubeadm=kubeadm)[0]

    def host(self, name: str) -> Node:
        """Adds and boots a light machine for a service."""
        host = self.add(name, kubernetes=False, joinctl=False)
        host.start()
        return host

    def remove(self, *nodes: Node) -> None:
        """Destroys machines. A new one may take the name, and gets a new address."""
        for node in nodes:
            node.stop()
            process.run("rm", "-rf", "--one-file-system", self.machines.pop(node.name).folder)

    def enter(self) -> list[str]:
        """The start of a command line that runs one of the host's programs on the switch, until the lab closes."""
        join = ["sh", "-c", 'echo $$ >"$0" && exec "$@"', str(self._groups[0] / "clients/cgroup.procs")]
        return [*join, "nsenter", f"--target={self._keeper.pid}", "--net"]

    def run(self, *command: Argument, input: str = "", check: bool = True, timeout: float = 120) -> Result:
        """Runs one of the host's programs as a client on the lab's network."""
        clean = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
        return process.run(*command, through=self.enter(), input=input, env=clean, check=check, timeout=timeout)

    def _folder_for(self, name: str) -> Path:
        if name in self.machines or not re.fullmatch(r"[a-z0-9]([a-z0-9.-]{0,61}[a-z0-9])?", name):
            raise LabError(f"{name!r} is taken, or is not a host name")
        return self.folder / "machines" / name

    def _groups_for(self, name: str) -> list[str]:
        return [str(group / f"machine-{name}") for group in self._groups]

    def _next_number(self) -> int:
        if (number := next(self._numbers)) > 254:
            raise LabError("the lab has run out of addresses")
        return number

    def _build_switch(self) -> None:
        assert self._keeper.stdout is not None
        # Until it has spoken, the keeper may still be in the host's network.
        if (line := self._keeper.stdout.readline()) != "ready\n":
            raise LabError(f"the lab's keeper did not start: {line}{self._keeper.stdout.read()}")
        for group in self._groups:
            cgroups.make(group)
        cgroups.make(self._groups[0] / "clients")
        self.run("ip", "-batch", "-", input="\n".join(network.switch_setup(self.family)))
        self.run("tee", *(setting for setting in network.FORWARDING if Path(setting).exists()), input="1")

    def _release(self) -> None:
        if self._kept:
            assert self._keeper.stdin is not None
            self._turn.seek(0)
            self._turn.truncate()
            self._turn.write("a lab that was kept up, which `scripts/lab down` ends")
            keeper.keep()
            self._keeper.stdin.close()
            return
        said = self._keeper.communicate()[0]
        if self._keeper.returncode:
            keeper.sweep()
            process.say(f"the keeper ended with {self._keeper.returncode}, so the lab swept up itself. {said}")
