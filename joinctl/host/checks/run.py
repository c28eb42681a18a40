"""Runs every check, side by side, and gives the findings in a fixed order."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor

from joinctl.errors import JoinctlError, Problem
from joinctl.host.checks import fit, kernel, kubelet, reach, runtime, system, vacancy
from joinctl.host.checks.needs import Needs

Check = Callable[[Needs], Iterable[Problem]]

_FIT: tuple[Check, ...] = (fit.addresses, fit.node_ip, fit.subnets, fit.volumes)
_CHECKS: tuple[Check, ...] = (
    runtime.check,
    system.size,
    system.programs,
    system.swap,
    kernel.verification,
    kernel.forwarding,
    kubelet.version,
    kubelet.service,
    vacancy.check,
    reach.hostname,
    reach.firewalld,
    reach.proxies,
    *_FIT,
)
# On a running node only whether its settings fit is in question, and for an upgrade what the new release needs.
_OF_JOB: dict[str, tuple[Check, ...]] = {
    "apply": (runtime.new_cgroup_driver, *_FIT),
    "upgrade": (runtime.check, system.programs, kernel.verification, kubelet.version, vacancy.check, *_FIT),
}


def check(needs: Needs, job: str = "") -> list[Problem]:
    def findings(one: Check) -> list[Problem]:
        try:
            return list(one(needs))
        except JoinctlError as error:  # A check that cannot look must not hide what the others found.
            return list(error.problems)

    with ThreadPoolExecutor(len(_CHECKS)) as pool:
        found = [problem for problems in pool.map(findings, _OF_JOB.get(job, _CHECKS)) for problem in problems]
    return list(dict.fromkeys([*system.check_root(), *found]))
