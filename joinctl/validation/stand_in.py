"""What a finding is worth when defaults stood in for the cluster's stored settings, as in checking a join ahead."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from joinctl.errors import Problem

# Each says that something else is missing or differs, and the real cluster may well supply it.
_IN_DOUBT = ("KubeletConflict", "VolumeMissing", "FlagMissing")
_BASELESS = ("SettingsDisagree",)


def tempered(problems: Iterable[Problem]) -> Iterator[Problem]:
    for problem in problems:
        if problem.code in _IN_DOUBT:
            yield replace(problem, fix=f"unless the cluster's own settings see to it, {problem.fix}", warning=True)
        elif problem.code not in _BASELESS:
            yield problem
