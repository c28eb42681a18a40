"""Runs every check, side by side, and gives the findings in a fixed order."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor

from joinctl.errors import JoinctlError, Problem
from joinctl.host.checks import kernel, kubelet, reach, runtime, system, vacancy
from joinctl.host.checks.needs import Needs

Check = Callable[[Needs], Iterable[Problem]]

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
)


def check(needs: Needs) -> list[Problem]:
    def findings(one: Check) -> list[Problem]:
        try:
            return list(one(needs))
        except JoinctlError as error:  # A check that cannot look must not hide what the others found.
            return list(error.problems)

    with ThreadPoolExecutor(len(_CHECKS)) as pool:
        found = [problem for problems in pool.map(findings, _CHECKS) for problem in problems]
    return list(dict.fromkeys([*system.check_root(), *found]))
