"""`--ignore-preflight-errors`: which errors count only as warnings."""

from collections.abc import Iterable

from joinctl.errors import InputError, Problem, Source

# Where joinctl tells apart causes that kubeadm reports under one name, that name still covers them.
_KUBEADM_NAMES = {"CRIDisabled": "CRI", "KubeletSkew": "KubeletVersion"}
# To go on would be to act on defaults in place of what the user wrote, which may have been `dryRun`.
_UNREADABLE = frozenset(
    ("ConfigUnreadable", "EmptyConfig", "InvalidYAML", "InputTooLarge", "InvalidDocument", "DuplicateKind", "WrongType")
) | {"PatchUnreadable", "InvalidPatch", "PatchFailed"}
# Scripts pass `all` out of habit, which is no consent to these.
_SPLIT_BRAIN = ("EtcdMembersRunning", "EtcdNewerMember", "EtcdMemberStarting", "EtcdPartitioned", "NodeInUse")
_STRANDING = ("Downgrade", "EncryptionDiffers", "EncryptionKeyMissing", "ServiceAccountKeys", "TokensInvalidated")
_ROTATING = ("RotationUnfinished", "RotationUnproven", "OldKeyAccepted", "OldRevisionsKept")
_ONLY_BY_NAME = frozenset(map(str.lower, (*_SPLIT_BRAIN, *_STRANDING, *_ROTATING, "EndpointInUse", "StoppedWorking")))


def redundant(names: Iterable[str]) -> set[str]:
    """The names that are listed beside an `all` that covers them."""
    lowered = {name.lower() for name in names}
    return lowered - {"all", *_ONLY_BY_NAME} if "all" in lowered else set()


class Ignored:
    def __init__(self, names: Iterable[str]) -> None:
        self._names = {name.lower() for name in names}
        if redundant(self._names):
            cause, source = "`all` cannot be listed with checks that it covers", Source("--ignore-preflight-errors")
            raise InputError(Problem(code="InvalidFlag", cause=cause, fix="give `all` alone", source=source))

    def __contains__(self, code: str) -> bool:
        if code in _UNREADABLE:
            return False
        if "all" in self._names and code.lower() not in _ONLY_BY_NAME:
            return True
        return not self._names.isdisjoint((code.lower(), _KUBEADM_NAMES.get(code, code).lower()))

    def split(self, problems: Iterable[Problem]) -> tuple[list[Problem], list[Problem]]:
        """The errors that stand, and the rest, each once."""
        unique = list(dict.fromkeys(problems))
        errors = [problem for problem in unique if not problem.warning and problem.code not in self]
        return errors, [problem for problem in unique if problem.warning or problem.code in self]
