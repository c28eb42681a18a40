"""The few messages of etcd's v3 API that joinctl uses."""

from joinctl.host.rpc import Messages, Protocol

_MESSAGES: Messages = {
    "Empty": {},
    "Id": {"id": (1, "uint64")},
    "Header": {"cluster_id": (1, "uint64"), "member_id": (2, "uint64"), "revision": (3, "int64")},
    "Member": {
        "id": (1, "uint64"),
        "name": (2, "string"),
        "peer_urls": (3, "*string"),
        "client_urls": (4, "*string"),
        "learner": (5, "bool"),
    },
    "ListRequest": {"linearizable": (1, "bool")},
    "Listed": {"header": (1, "Header"), "members": (2, "*Member")},
    "AddRequest": {"peer_urls": (1, "*string"), "learner": (2, "bool")},
    "Added": {"header": (1, "Header"), "members": (3, "*Member")},
    "Status": {
        "header": (1, "Header"),
        "version": (2, "string"),
        "database_bytes": (3, "int64"),
        "leader": (4, "uint64"),
        "raft_index": (5, "uint64"),
        "raft_term": (6, "uint64"),
        "applied_index": (7, "uint64"),
        "errors": (8, "*string"),
        "bytes_in_use": (9, "int64"),
        "storage_version": (11, "string"),
        "quota_bytes": (12, "int64"),
    },
    "UpdateRequest": {"id": (1, "uint64"), "peer_urls": (2, "*string")},
    "AlarmRequest": {"action": (1, "int32"), "member_id": (2, "uint64"), "kind": (3, "int32")},
    "Alarm": {"member_id": (1, "uint64"), "kind": (2, "int32")},
    "Alarms": {"alarms": (2, "*Alarm")},
    "CompactRequest": {"revision": (1, "int64"), "physical": (2, "bool")},
    "RangeRequest": {"key": (1, "bytes"), "range_end": (2, "bytes"), "limit": (3, "int64")},
    "KeyValue": {"key": (1, "bytes"), "value": (5, "bytes")},
    "Range": {"pairs": (2, "*KeyValue"), "more": (3, "bool")},
    "SnapshotPart": {"remaining_bytes": (2, "uint64"), "blob": (3, "bytes")},
}
_METHODS = {
    "MemberList": ("Cluster", "ListRequest", "Listed"),
    "MemberAdd": ("Cluster", "AddRequest", "Added"),
    "MemberPromote": ("Cluster", "Id", "Empty"),
    "MemberRemove": ("Cluster", "Id", "Empty"),
    "MemberUpdate": ("Cluster", "UpdateRequest", "Listed"),
    "Range": ("KV", "RangeRequest", "Range"),
    "Compact": ("KV", "CompactRequest", "Empty"),
    "Alarm": ("Maintenance", "AlarmRequest", "Alarms"),
    "Defragment": ("Maintenance", "Empty", "Empty"),
    "Snapshot": ("Maintenance", "Empty", "SnapshotPart"),
    "MoveLeader": ("Maintenance", "Id", "Empty"),
    "Status": ("Maintenance", "Empty", "Status"),
}
ETCD = Protocol("etcdserverpb", _MESSAGES, _METHODS)
