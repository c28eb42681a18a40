"""What the simulation needs for a node to leave: evictions, and the removal of its Node and its etcd member."""

from urllib.parse import parse_qsl

from joinctl.cluster.api import path
from tests.simulation.api import Api
from tests.simulation.etcd import Etcd

_GRACE = 5


def allow_leaving(world):
    world.api.__class__, world.etcd.__class__ = LeavingApi, LeavingEtcd
    world.api.workloads, world.api.budgets, world.api.evicted = {}, {}, {}


class LeavingApi(Api):
    """`budgets` has the time until which each pod may not be evicted, and `evicted` the time at which it was."""

    def run_pod(self, name, node, controller="ReplicaSet", **spec):
        owners = [{"kind": controller, "controller": True}] if controller else []
        metadata = {"name": name, "namespace": "default", "uid": self.world.new_id(), "ownerReferences": owners}
        self.workloads[name] = {"metadata": metadata, "spec": spec | {"nodeName": node}, "status": {"phase": "Running"}}

    def tick(self):
        """A kubelet whose Node is gone reports to nobody, and only one that runs ends its pods."""
        everyone = self.world.nodes
        self.world.nodes = {name: node for name, node in everyone.items() if path("Node", name) in self.objects}
        super().tick()
        self.world.nodes = everyone
        for name, since in self.evicted.items():
            pod = self.workloads.get(name)
            if pod and everyone[pod["spec"]["nodeName"]].kubelet_is_up:
                pod["status"]["phase"] = "Failed"  # The object stays while its volumes are unmounted.
                if self.world.now - since > _GRACE:
                    del self.workloads[name]

    def _answer(self, caller, access, method, target, body, headers):
        status, answer = super()._answer(caller, access, method, target, body, headers)
        selector = dict(parse_qsl(target.partition("?")[2])).get("fieldSelector", "")
        if status == 200 and selector.startswith("spec.nodeName="):
            own = [pod for pod in answer["items"] if pod.get("spec", {}).get("nodeName") == selector.partition("=")[2]]
            answer = answer | {"items": own}
        return status, answer

    def _pods(self):
        for pod in super()._pods():
            is_mirror = pod["metadata"].get("labels", {}).get("tier") == "control-plane"
            notes = pod["metadata"].get("annotations", {}) | {"kubernetes.io/config.mirror": "1"}
            own = {"uid": pod["metadata"]["name"]} | ({"annotations": notes} if is_mirror else {})
            yield pod | {"metadata": pod["metadata"] | own}
        yield from self.workloads.values()

    def _write(self, caller, server, method, place, body, *, is_dry):
        if place.endswith("/eviction"):
            return self._evict(body["metadata"]["name"])
        if method == "DELETE" and "/nodes/" in place and "dryRun" not in body:
            if place in self.objects and self.objects[place]["metadata"]["uid"] != body["preconditions"]["uid"]:
                return 409, {"message": "Precondition failed"}
            return (200 if self.objects.pop(place, None) else 404), {}
        return super()._write(caller, server, method, place, body, is_dry=is_dry)

    def _evict(self, name):
        if self.world.now < self.budgets.get(name, 0):
            return 429, {"details": {"causes": [{"message": f"The disruption budget {name} needs 1 healthy pods"}]}}
        self.evicted[name] = self.world.now
        self.workloads[name]["metadata"]["deletionTimestamp"] = "now"
        return 201, {}


class LeavingEtcd(Etcd):
    def call(self, url, method, fields, access):
        if method != "MemberRemove":
            return super().call(url, method, fields, access)
        answer = super().call(url, "MemberList", {"linearizable": True}, access)
        name = next(name for name, number in self.ids.items() if number == fields["id"])
        self.world[name].unreachable.add("etcd")
        del self.ids[name], self.peer_urls[name]
        self.tick()
        return answer
