"""`--ignore-preflight-errors`: which errors count only as warnings."""

from collections.abc import Iterable

from joinctl.errors import InputError, Problem, Source

# Where joinctl tells apart causes that kubeadm reports under one name, that name still covers them.
_KUBEADM_NAMES = {"CRIDisabled": "CRI", "KubeletSkew": "KubeletVersion"}


class Ignored:
    def __init__(self, names: Iterable[str]) -> None:
        self._names = {name.lower() for name in names}
        if "all" in self._names and len(self._names) > 1:
            cause, source = "`all` cannot be listed with other checks", Source("--ignore-preflight-errors")
            raise InputError(Problem(code="InvalidFlag", cause=cause, fix="give `all` alone", source=source))

    def __contains__(self, code: str) -> bool:
        return not self._names.isdisjoint(("all", code.lower(), _KUBEADM_NAMES.get(code, code).lower()))

    def split(self, problems: Iterable[Problem]) -> tuple[list[Problem], list[Problem]]:
        """The errors that stand, and the rest, each once."""
        unique = list(dict.fromkeys(problems))
        errors = [problem for problem in unique if not problem.warning and problem.code not in self]
        return errors, [problem for problem in unique if problem.warning or problem.code in self]
