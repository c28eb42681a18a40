"""The Machine that joinctl gets on a simulated node."""

import functools
import subprocess
from dataclasses import replace
from types import SimpleNamespace
from urllib.parse import urlsplit

from joinctl.engine.waiting import Clock
from joinctl.engine.wants import File
from joinctl.etcd.client import Etcd
from joinctl.host.cri import Container, Exit, Sandbox
from joinctl.host.systemd import Systemd
from joinctl.kubelet import flags
from joinctl.machine import Machine
from joinctl.node.etcd_members import Member
from joinctl.node.facts import HostFacts, MachineIdentity
from joinctl.versions import Version
from tests.certificates import SERVER, issue
from tests.simulation.api import PORTS
from tests.simulation.etcd import CLUSTER_ID
from tests.simulation.trust import SERVING


class SimulatedClock(Clock):
    def __init__(self, node):
        self.node, self.timers = node, {}

    def time(self):
        return self.node.world.moment()

    monotonic = time

    def pause(self, seconds):
        if seconds:
            self.node.world.step(self.node.name, "wait")
            self.node.world.advance(seconds)
        for action, (period, last) in list(self.timers.items()):
            if self.time() - last >= period:
                self.timers[action] = (period, self.time())
                action()

    def every(self, seconds, action):
        self.timers[action] = (seconds, self.time())
        return lambda: self.timers.pop(action)


class SimulatedSystemd(Systemd):
    def __init__(self, node):
        super().__init__(node.disk)
        self.node = node

    def available(self):
        return True

    def run(self, program, *words, **_):
        node, output = self.node, ""
        if program == "journalctl":
            since = float(next(word for word in words if word.startswith("--since=@"))[9:])
            output = "\n".join(line for time, line in reversed(node.log) if time >= since)
        elif words[0] == "show":
            active = {"running": "active", "dead": "inactive"}.get(node.state, "activating")
            unit = {
                "SubState": node.state,
                "ActiveState": active,
                "NRestarts": node.restarts,
                "InvocationID": node.started,
            }
            unit |= {
                "ExecMainStartTimestampMonotonic": int(node.started * 1e6),
                "LoadState": "loaded",
                "NeedDaemonReload": "no",
            }
            output = "\n".join(f"{key}={value}" for key, value in unit.items())
        elif words[0] in ("restart", "stop"):
            node.world.step(node.name, f"{words[0]} the kubelet")
            node.state = "dead"
            if words[0] == "restart":
                node.start_kubelet()
        else:
            assert words[0] in ("show-environment", "daemon-reload"), f"the simulated systemd has no {words[0]}"
        return subprocess.CompletedProcess(words, 0, output)


class SimulatedRuntime:
    def __init__(self, node):
        self.node = node

    def containers(self):
        found = [
            Container(
                id=process.id,
                name=each.pod["spec"]["containers"][0]["name"],
                pod=f"{name}-{self.node.name}",
                namespace=each.pod["metadata"].get("namespace", "default"),
                pod_uid=each.uid,
                attempt=process.attempt,
                created=process.created,
                running=not process.exited,
                exited=process.exited,
                sandbox=each.id,
                image=process.spec["image"],
            )
            for name, each in self.node.sandboxes.items()
            if (process := each.last)
        ]
        return sorted(found, key=lambda container: container.created)

    def sandboxes(self):
        listed = self.node.sandboxes.values()
        return {
            each.id: Sandbox(created=each.created, annotations=each.pod["metadata"].get("annotations", {}))
            for each in listed
        }

    def running(self, name):
        return bool(self.node.process(name))

    def has_image(self, image):
        return True

    def image_id(self, image):
        return image

    def arguments(self, container):
        return self._sandbox(container).last.spec.get("command", [])

    def exit_of(self, container):
        process = self._sandbox(container).last
        return Exit(finished=process.ends, code=process.code, reason="Error", message="Error: it cannot run", log=None)

    def stop(self, container, seconds):
        if (sandbox := self._sandbox(container)) and not sandbox.last.exited:
            self.node.end(sandbox.pod["metadata"]["name"])

    def remove(self, container):
        self.node.world.step(self.node.name, f"remove {container.name}")
        if sandbox := self._sandbox(container):
            sandbox.last = None

    def remove_pods(self, pod):
        self.node.world.step(self.node.name, f"remove the pod {pod}")
        self.node.sandboxes.pop(pod.removesuffix(f"-{self.node.name}"), None)

    def _sandbox(self, container):
        return next((each for each in self.node.sandboxes.values() if each.last and each.last.id == container.id), None)


@functools.lru_cache(maxsize=16)
def _loopback(process_id, days):
    return issue(f"apiserver-loopback-client@{process_id}", None, SERVER, days=(-1, days)).pem


class SimulatedMachine(Machine):
    overlaps = False

    def __init__(self, node):
        super().__init__(None, SimulatedSystemd(node), SimulatedClock(node))
        self.node, self.world = node, node.world

    def identity(self):
        name, address = self.node.name, self.node.address
        return MachineIdentity(id=name, hostname=name, addresses=frozenset([address]), default_addresses=(address,))

    def kubelet_version(self):
        return Version.parse(self.node.kubelet_version)

    def facts(self, spec, kubelet_version, read=None):
        unit = self.kubelet_unit.read(flags.extra(spec.registration.kubelet_extra_args), read)
        return HostFacts(hostname=self.node.name, address=self.node.address, kubelet_version=kubelet_version, unit=unit)

    def check_root(self):
        return []

    def check(self, needs, job=""):
        return []

    def check_room(self, folder, size, what):
        assert size > 0

    def runtime(self, cri_socket, *, timeout=10):
        return SimulatedRuntime(self.node)

    def transport(self, access, *, direct=False):
        def request(method, target, body=None, headers=None, **_):
            if method != "GET" and "dryRun" not in target and not target.endswith(("/token", "/leases/joinctl")):
                self.world.step(self.node.name, f"{method} {target}")
            return self.world.api.request(self.node, access, method, target, body, headers)

        def lines(target, **_):
            yield request("GET", target)

        return SimpleNamespace(server=access.server, request=request, lines=lines)

    def etcd(self, access, endpoints):
        def dial(url, _):
            url = url.replace("127.0.0.1", self.node.address)
            return SimpleNamespace(
                call=lambda method, fields, timeout: self.world.etcd.call(url, method, fields, access)
            )

        return Etcd(access, endpoints, dial)

    def with_etcd_data(self, member):
        etcd = self.world.etcd
        if self.node.name not in etcd.ids:
            return member
        stored = tuple(Member(id=etcd.ids[name], name=name, peer_urls=(url,)) for name, url in etcd.peer_urls.items())
        return replace(member, has_data=True, identity=(CLUSTER_ID, etcd.ids[self.node.name]), stored=stored)

    def etcd_replays_v2(self, member):
        return False

    def save_snapshot(self, etcd, file):
        self.disk.make(File(path=file, content=b"%d members" % len(etcd.members())))

    def accepts(self, url):
        return bool(self._listener(url))

    def accepts_at(self, path):
        return self.node.kubelet_is_up and self.node.manages_containers

    def presented(self, url, *, server_name=None, client=None):
        """A server takes up a new certificate at once."""
        if url.endswith(":10250"):
            node = self._host(url)
            own = node.disk.read(SERVING) if node.config.get("serverTLSBootstrap") else _loopback(node.name, 365)
            return (node.kubelet_is_up and own) or b""
        if not (process := self._listener(url)):
            return b""
        if server_name:
            return _loopback(process.id, self.world.loopback_days)
        flag = {2379: "cert-file", 2380: "peer-cert-file"}.get(urlsplit(url).port, "tls-cert-file")
        return b"".join(self._host(url).disk.read(process.value(flag)).partition(b"END CERTIFICATE-----\n")[:2])

    def _listener(self, url):
        return (node := self._host(url)) and node.listening(PORTS.get(urlsplit(url).port, "etcd"))

    def _host(self, url):
        return next(iter(self.world.api.behind(self.node, urlsplit(url).hostname)), None)
