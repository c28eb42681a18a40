"""What a rollback may bring back."""

from pathlib import Path

import pytest

from joinctl import documents
from joinctl.config import kubeconfig
from joinctl.engine.wants import File
from joinctl.pki import restoring
from tests.certificates import CLIENT, issue

CRT, KEY, CONF = Path("pki/apiserver.crt"), Path("pki/apiserver.key"), Path("admin.conf")
CA = issue("ca")
OLD, NEW, EXPIRED = issue("old", CA, CLIENT), issue("new", CA, CLIENT), issue("expired", CA, CLIENT, days=(-9, -1))


def pair(issued):
    return {CRT: issued.pem, KEY: issued.key_pem}


def embedded(issued):
    access = kubeconfig.Access(server="https://a", ca=CA.pem, certificate=issued.pem, key=issued.key_pem)
    return {CONF: documents.dump(kubeconfig.document(access, cluster="c", user="u")).encode()}


@pytest.mark.parametrize(
    ("journal", "disk", "stays"),
    [
        (pair(OLD), pair(NEW), {}),
        ({CRT: OLD.pem}, pair(NEW), {CRT: "is for another key"}),
        ({KEY: OLD.key_pem}, pair(NEW), {CRT: "is for another key"}),
        ({CRT: issue("again", CA, CLIENT, key=NEW.key).pem}, pair(NEW), {}),
        (pair(EXPIRED), pair(NEW), {CRT: "has expired"}),
        (pair(issue("early", CA, CLIENT, days=(730, 1095))), pair(NEW), {CRT: "is not valid yet"}),
        ({KEY: EXPIRED.key_pem}, {CRT: EXPIRED.pem, KEY: NEW.key_pem}, {}),  # Killed between the two files.
        (embedded(OLD), embedded(NEW), {}),
        (embedded(EXPIRED), embedded(NEW), {CONF: "has expired"}),
        ({Path("09-joinctl.conf"): b"[Service]\n"}, {}, {}),
    ],
)
def test_only_what_would_work_goes_back(journal, disk, stays):
    found = list(restoring.unfit([File(path=path, content=content) for path, content in journal.items()], disk.get))
    assert {paths[0]: reason for paths, reason in found} == stays
    assert all(KEY in paths for paths, _ in found if CRT in paths)
