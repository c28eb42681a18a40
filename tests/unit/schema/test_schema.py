import pytest

from joinctl import schema
from joinctl.documents import parse
from joinctl.releases.table import NEWEST, OLDEST
from joinctl.schema.quantities import canonical
from joinctl.versions import Version


def check(kind, text, version=NEWEST):
    (document,) = parse(text, "f")
    return schema.check(kind, document.value, version, document.locate)


def test_fields_follow_the_release():
    assert "crashLoopBackOff" not in schema.fields("KubeletConfiguration", OLDEST)
    assert "crashLoopBackOff" in schema.fields("KubeletConfiguration", Version(1, 99))
    assert {"kind", "mode", "conntrack"} <= schema.fields("KubeProxyConfiguration", OLDEST)


@pytest.mark.parametrize(
    ("kind", "text", "advice"),
    [
        ("KubeletConfiguration", "providerId: x", "write providerID"),
        ("KubeletConfiguration", "max-pods: 1", "write maxPods"),
        ("KubeletConfiguration", "systemReservd: {}", "did you mean systemReserved?"),
        ("KubeletConfiguration", "crashLoopBackOff: {}", "needs v1.32 or later"),
        ("Pod", "priorityClassName: x", "did you mean spec.priorityClassName?"),
        ("Pod", "spec: {command: []}", "containers[].command?"),
    ],
)
def test_an_unknown_field_is_a_warning_with_advice(kind, text, advice):
    (problem,) = check(kind, text, OLDEST)
    assert (problem.code, problem.warning) == ("UnknownField", True)
    assert advice in problem.fix


def test_every_wrong_type_is_an_error_that_does_not_quote_the_value():
    lines = ["maxPods: SECRET", "port: 4294967296", "syncFrequency: 1d", "failSwapOn: 'false'", "clusterDNS: SECRET"]
    lines += ["kubeReserved: {cpu: 1}", "authentication: [SECRET]", "podPidsLimit: 1.5", "eventBurst: true"]
    problems = check("KubeletConfiguration", "\n".join(lines))
    assert [(p.code, p.warning, p.source.line) for p in problems] == [("WrongType", False, n) for n in range(1, 10)]
    assert "SECRET" not in repr(problems)


def test_right_types_pass():
    assert check("KubeletConfiguration", "maxPods: null\nmemoryThrottlingFactor: 1\nlogging: {flushFrequency: 5}") == []


def test_quantities():
    spellings = {0.5: "500m", "1024Mi": "1Gi", "1.5Gi": "1536Mi", "1000": "1k", "0Gi": "0", "0.1n": "1n", "1e3": "1e3"}
    assert {given: canonical(given) for given in spellings} == spellings
    for wrong in ("", "1GB", "1 Gi", "1K", "1e999999999"):
        with pytest.raises(ValueError, match="quantity"):
            canonical(wrong)
