"""What doctor asks for and keeps of a long list of pods."""

import json
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit

import pytest

from joinctl.cluster.api import Api
from joinctl.cluster.transport import Response
from joinctl.config.kubeconfig import Access
from joinctl.doctor import components


@pytest.mark.parametrize(("crashing", "whole_pods"), [(0, 0), (2, 2), (600, 20)])
def test_whole_pods_are_read_only_where_the_table_shows_a_need(crashing, whole_pods):
    sent = []

    def pod(number):
        sent.append(number)
        state = {"waiting": {"reason": "CrashLoopBackOff"}} if number < crashing else {"running": {}}
        metadata = {
            "name": f"d-{number}",
            "managedFields": [{}],
            "ownerReferences": [{"kind": "DaemonSet", "name": "d"}],
        }
        return {"metadata": metadata, "status": {"containerStatuses": [{"name": "c", "state": state}]}}

    def request(method, target, body, content_type, accept=""):
        url = urlsplit(target)
        start = int(dict(parse_qsl(url.query)).get("continue", 0))
        numbers, name = range(1200)[start : start + 500], url.path.rpartition("/")[2]
        answer = {"metadata": {"continue": str(start + 500) if start < 1000 else ""}}
        if "as=Table" in accept:
            answer["rows"] = [{"cells": [f"d-{each}", f"{int(each >= crashing)}/1", "State"]} for each in numbers]
        else:
            answer = pod(int(name.removeprefix("d-")))
        return Response(status=200, body=json.dumps(answer).encode(), clock_offset=0)

    kept = list(components.unready_pods(Api(Access(server=""), transport=SimpleNamespace(request=request))))
    assert [len({*each.pods}) for each in components.failing(kept)] == [crashing] * bool(crashing)
    assert (len(sent), len(kept), "managedFields" in str(kept)) == (whole_pods, crashing, False)
