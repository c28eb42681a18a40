"""`joinctl status -o json`. null is what cannot be known."""

from dataclasses import asdict
from datetime import datetime, timezone

from joinctl.cli import output
from joinctl.doctor.node_rows import Row
from joinctl.doctor.overview import Overview
from joinctl.doctor.steps import ANY_CONTROL_PLANE, Step
from joinctl.engine.wants import Json
from joinctl.errors import JoinctlError

FORMAT_VERSION = 1


def result(overview: Overview, error: JoinctlError | None) -> Json:
    comparison = overview.enforcement
    members = [asdict(each) | {"version": each.version or None} for each in overview.etcd.members]
    return {
        "formatVersion": FORMAT_VERSION,
        "ok": error is None,
        "well": not overview.blocking,
        "server": overview.server,
        "version": overview.version and str(overview.version),
        "endpoint": overview.endpoint,
        "nodes": [_node(row) for row in overview.rows],
        "etcd": {"source": overview.etcd.source, "members": members},
        "enforcement": {"differs": bool(comparison.differences), "unknown": list(comparison.unknown)},
        "rotation": overview.rotation
        and {"subject": overview.rotation.rotation.subject, **overview.rotation.as_json()},
        "next": [_step(step) for step in overview.steps],
        "error": error and output.error_json(error),
    }


def stamp(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds, timezone.utc):%Y-%m-%dT%H:%M:%SZ}"


def _node(row: Row) -> Json:
    report, first = row.report, row.certificate
    return {
        "name": row.name,
        "role": "control-plane" if row.is_control_plane else "worker",
        "ready": row.ready,
        "cordoned": row.cordoned,
        "drainedFor": row.drained_for,
        "versions": {"kubelet": row.kubelet or None, **row.components},
        "behind": {"settings": row.settings_behind, "version": row.version_behind, "endpoint": row.endpoint_behind},
        "certificate": first and {"name": first[0], "end": stamp(first[1]), "kubeletUnknown": row.may_have_rotated},
        "unfinished": report and (report.unfinished or False),
        "report": report and {"at": stamp(report.at), "stale": row.is_stale},
    }


def _step(step: Step) -> Json:
    told = output.problem_json(step.problem)
    return {
        "code": told["code"],
        "what": told["cause"],
        "command": step.command,
        "node": None if step.where == ANY_CONTROL_PLANE else step.where,
        "fix": told["fix"],
        "blocks": step.blocks,
    }
