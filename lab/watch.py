"""A record of every version of the Nodes and Pods that an API server stores."""

import json
import re
import subprocess
import threading
from collections.abc import Callable, Sequence
from typing import Any

from lab.process import LabError, wait_for

Object = dict[str, Any]


class Watch:
    """Starts as far back as the API server remembers, and resumes where it was when a connection drops.

    Each question first waits until the record has caught up with the cluster, so "never" means never up to now.
    """

    def __init__(self, kubectl: Sequence[str], current: Callable[[str], list[Object]]) -> None:
        self._streams = {resource: _Stream(kubectl, resource) for resource in ("nodes", "pods")}
        self._current = current

    def __enter__(self) -> "Watch":
        return self

    def __exit__(self, *_: object) -> None:
        for stream in self._streams.values():
            stream.close()

    def versions(self, node: str) -> list[Object]:
        """Every stored version of the latest Node of this name, from its creation on."""
        events = [event for event in self._events("nodes") if event["object"]["metadata"]["name"] == node]
        births = [index for index, event in enumerate(events) if event["type"] == "ADDED"]
        if not births:
            raise LabError(f"the watch did not see Node {node} being created")
        return [event["object"] for event in events[births[-1] :]]

    def first_version(self, node: str) -> Object:
        return self.versions(node)[0]

    def bound(self, node: str, namespace: str = "default") -> list[Object]:
        """Each pod that was ever bound to the node, also if it has since been deleted."""
        pods = [event["object"] for event in self._events("pods")]
        here = [pod for pod in pods if (pod["spec"].get("nodeName"), pod["metadata"]["namespace"]) == (node, namespace)]
        return list({pod["metadata"]["uid"]: pod for pod in here}.values())

    def _events(self, resource: str) -> list[Object]:
        stream = self._streams[resource]
        newest = max((int(item["metadata"]["resourceVersion"]) for item in self._current(resource)), default=0)
        wait_for(f"the watch on {resource} to catch up", lambda: stream.lost or stream.position >= newest)
        if stream.lost:
            raise LabError(f"the watch on {resource} has a gap: {stream.lost}")
        return list(stream.events)


class _Stream:
    def __init__(self, kubectl: Sequence[str], resource: str) -> None:
        self.events: list[Object] = []
        self.position = 1
        self.lost = ""
        self._kubectl, self._resource = kubectl, resource
        self._closed, self._lock = threading.Event(), threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self._thread = threading.Thread(target=self._follow, daemon=True)
        self._thread.start()

    def close(self) -> None:
        with self._lock:
            self._closed.set()
            if self._process:
                self._process.kill()
        self._thread.join()

    def _follow(self) -> None:
        while not self.lost:
            url = f"/api/v1/{self._resource}?watch=1&allowWatchBookmarks=true&resourceVersion={self.position}"
            with self._lock:
                if self._closed.is_set():
                    return
                command = [*self._kubectl, "get", "--raw", url]
                self._process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
            with self._process as process:
                for line in process.stdout or ():
                    if line.endswith(b"\n"):
                        self._record(json.loads(line))
            self._closed.wait(0.2)

    def _record(self, event: Object) -> None:
        if event["type"] != "ERROR":
            if event["type"] != "BOOKMARK":
                self.events.append(event)
            self.position = int(event["object"]["metadata"]["resourceVersion"])
        elif event["object"].get("code") == 410:
            oldest = re.search(r"\((\d+)\)", event["object"]["message"])
            if oldest and (not self.events or self._is_current()):
                self.position = int(oldest[1])
            else:
                self.lost = event["object"]["message"]

    def _is_current(self) -> bool:
        """An API server remembers nothing from before its start. That is no gap if nothing has changed meanwhile."""
        last = {event["object"]["metadata"]["uid"]: event for event in self.events}.values()
        known = {event["object"]["metadata"]["resourceVersion"] for event in last if event["type"] != "DELETED"}
        command = [*self._kubectl, "get", "--raw", f"/api/v1/{self._resource}"]
        listed = subprocess.run(command, capture_output=True, check=False).stdout
        return bool(listed) and known == {item["metadata"]["resourceVersion"] for item in json.loads(listed)["items"]}
