"""etcd: its members, its quorum, and the Secrets that it stores, really encrypted."""

import base64
from types import SimpleNamespace
from urllib.parse import urlsplit

from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.poly1305 import Poly1305

from joinctl.cluster.transport import Unreachable
from joinctl.pki.encryption import _xsalsa20_start
from tests.simulation.node import parsed
from tests.simulation.trust import leads

CLUSTER_ID = 77
_PLAIN = b"k8s\0a Secret"


def keys_in(configuration):
    """The name, the secret and the provider of each key, the one that writes first. `identity` is None."""
    if not configuration:
        return [None]
    providers = parsed(configuration)["resources"][0]["providers"]
    pairs = [(kind, key) for each in providers for kind in each for key in each[kind].get("keys", [None])]
    return [key and (key["name"], base64.b64decode(key["secret"]), kind) for kind, key in pairs]


def _sealed(path, name, secret, kind):
    """Of a secretbox only the tag is real, which is all that joinctl checks."""
    start = f"k8s:enc:{kind}:v1:{name}:".encode()
    if kind == "aesgcm":
        return start + bytes(12) + AESGCM(secret).encrypt(bytes(12), _PLAIN, path.encode())
    return start + bytes(24) + Poly1305.generate_tag(_xsalsa20_start(secret, bytes(24)), b"box") + b"box"


class Etcd:
    def __init__(self, world, nodes):
        self.world, self.ids = world, {node.name: number for number, node in enumerate(nodes, 1)}
        self.peer_urls = {node.name: f"https://{node.address}:2380" for node in nodes}
        self.leader, self.up, self.storage_version = nodes[0].name, set(), ""
        self.has_run = {node.name: [] for node in nodes}  # Each member's versions, in their order.
        self.crossings = []  # What the members had last run, whenever one began a later series.
        self.answered = {}  # When each member last gave its status.
        self.maintained = []
        self.secrets = {}  # The key that wrote each, and what is stored.

    @property
    def has_quorum(self):
        return len(self.up) > len(self.ids) / 2

    def tick(self):
        running = {name: process for name in self.ids if (process := self.world.nodes[name].listening("etcd"))}
        self.up = {
            name for name, each in running.items() if each.value("initial-advertise-peer-urls") == self.peer_urls[name]
        }
        if self.has_quorum and self.leader not in self.up:
            self.leader = min(self.up)
        for name, each in running.items():
            if (ran := self.has_run[name]) and each.version[:3] > ran[-1][:3]:
                self.crossings.append({versions[-1] for versions in self.has_run.values()})
            ran += [each.version] * (ran[-1:] != [each.version])
        if len(self.up) == len(self.ids) and (series := min(each.version[:3] for each in running.values())) > "3.5":
            self.storage_version = max(self.storage_version, f"{series}.0")

    def write(self, name, configuration):
        path, key = f"/registry/secrets/default/{name}", keys_in(configuration)[0]
        self.secrets[path] = (key, _sealed(path, *key) if key else _PLAIN)

    def unreadable(self, configuration):
        known = keys_in(configuration)
        return [path for path, (key, _) in self.secrets.items() if key not in known]

    def call(self, url, method, fields, access):
        node = self.world.at(urlsplit(url).hostname)
        process = node and node.listening("etcd")
        if process and not leads(access.certificate, process.files["trusted-ca-file"]):
            raise Unreachable(f"{url}: unknown certificate authority", code="EtcdUnreachable")
        is_in_quorum = bool(process) and self.has_quorum and node.name in self.up
        if not process or not (
            is_in_quorum or method == "Status" or (method == "MemberList" and not fields["linearizable"])
        ):
            raise Unreachable(f"{url}: no answer", code="EtcdUnreachable")
        header = SimpleNamespace(cluster_id=CLUSTER_ID, member_id=self.ids[node.name], revision=1)
        names = {number: name for name, number in self.ids.items()}
        if method == "Status":
            self.answered[node.name] = self.world.now
            numbers = dict.fromkeys(
                ("database_bytes", "bytes_in_use", "quota_bytes", "raft_term", "raft_index", "applied_index"), 1
            )
            leader = self.ids[self.leader] if is_in_quorum else 0
            stores = (self.storage_version or "3.5.0") if process.version[:3] > "3.5" else ""
            return SimpleNamespace(
                header=header, leader=leader, version=process.version, errors=[], storage_version=stores, **numbers
            )
        if method == "Range":
            keys = [key for key in sorted(self.secrets) if fields["key"] <= key.encode() < fields["range_end"]]
            pairs = [SimpleNamespace(key=key.encode(), value=self.secrets[key][1]) for key in keys[: fields["limit"]]]
            return SimpleNamespace(pairs=pairs, more=len(keys) > len(pairs))
        if method in ("Compact", "Defragment", "Alarm"):
            self.maintained.append((method, node.name))
            return SimpleNamespace(alarms=[])
        if method == "MoveLeader":
            self.leader = names[fields["id"]]
        elif method == "MemberUpdate":
            self.peer_urls[names[fields["id"]]] = fields["peer_urls"][0]
        else:
            assert method == "MemberList", f"the simulated etcd has no {method}"
        members = [
            SimpleNamespace(
                id=self.ids[name], name=name, peer_urls=[peer], client_urls=[peer[:-4] + "2379"], learner=False
            )
            for name, peer in self.peer_urls.items()
        ]
        return SimpleNamespace(header=header, members=members)
