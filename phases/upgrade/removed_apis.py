"""Which of the APIs that the target removes have been in use, by each API server's own metric."""

import re
from collections.abc import Iterator
from dataclasses import replace

from joinctl.cluster.api import Api, path
from joinctl.config.control_plane import API_SERVER
from joinctl.engine.waiting import NotYet
from joinctl.errors import JoinctlError, Problem
from joinctl.manifests.pods import ENDPOINT_ANNOTATION
from joinctl.objects import versions
from joinctl.phases.upgrade.preflight import UpgradeRun
from joinctl.releases import skew
from joinctl.versions import Version

_SAMPLE = re.compile(r"^apiserver_requested_deprecated_apis\{(.*)\} 1\b", re.MULTILINE)
_LABEL = re.compile(r'(\w+)="([^"]*)"')
_FIX = (
    "move its clients to a later version first; the audit log marks their requests with k8s.io/deprecated. "
    "An API server forgets a request only when it restarts"
)


def warn(run: UpgradeRun) -> None:
    """No error, since the metric cannot tell whether the client has been mended since."""
    target, running = run.change.target, run.now().ask.running_versions(False)[API_SERVER]
    api, has, asked = run.connect(), versions.known(running), dict[tuple[str, str], list[str]]()
    pods = api.items(path("Pod", namespace="kube-system"), labelSelector=f"component={API_SERVER},{versions.MIRRORS}")
    endpoints = {
        pod["spec"]["nodeName"]: (pod["metadata"].get("annotations") or {}).get(ENDPOINT_ANNOTATION) for pod in pods
    }
    for node in (node for node in sorted(running) if node not in has or skew.newer_series(target, has[node])):
        try:
            for found in dict.fromkeys(_removed(_metrics(run, api, endpoints.get(node)), target)):
                asked.setdefault(found, []).append(node)
        except (NotYet, JoinctlError) as error:
            cause = f"the API server on {node} has not told which deprecated APIs are in use: {error}"
            fix = "run `joinctl upgrade plan` again once it answers"
            run.report.say(Problem(code="NotChecked", cause=cause, fix=fix, warning=True))
    for (name, release), nodes in sorted(asked.items()):
        cause = f"v{release} removes {name}, which a client has asked for on {', '.join(nodes)}"
        run.report.say(Problem(code="RemovedApi", cause=cause, fix=_FIX, warning=True))


def _metrics(run: UpgradeRun, api: Api, endpoint: str | None) -> str:
    """Of that very server, and of none that a load balancer picks."""
    if not endpoint:
        raise NotYet("no mirror pod gives its address")
    access = replace(api.access, server=f"https://{endpoint}", server_name="kubernetes", proxy="")
    response = run.machine.transport(access, direct=True).request("GET", "/metrics")
    if response.status != 200:
        raise NotYet(f"it answered GET /metrics with: {response.message}")
    return response.body.decode(errors="replace")


def _removed(metrics: str, target: Version) -> Iterator[tuple[str, str]]:
    """Each API, with the release that removes it. One that is deprecated for good names none."""
    for labels in (dict(_LABEL.findall(sample)) for sample in _SAMPLE.findall(metrics)):
        release = labels.get("removed_release", "")
        if (gone := Version.of_image(f":{release}")) and not skew.newer_series(gone, target):
            group = "/".join(filter(None, map(labels.get, ("group", "version"))))
            yield f"{labels.get('resource', '')} of {group}", release
