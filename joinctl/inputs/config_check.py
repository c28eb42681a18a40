"""Checks a configuration file and its patch folder for each workflow that the file has documents for."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from joinctl.config.kinds import CLUSTER, INIT, JOIN, PROXY, RESET
from joinctl.config.load import Configuration
from joinctl.config.model import ClusterConfiguration
from joinctl.errors import Problem
from joinctl.host import facts
from joinctl.inputs.config_file import read_config
from joinctl.releases import skew
from joinctl.releases.table import NEWEST, TESTED
from joinctl.validation import config
from joinctl.validation.ignoring import Ignored
from joinctl.versions import Version


@dataclass(frozen=True, kw_only=True)
class Verdict:
    version: Version
    errors: tuple[Problem, ...]
    warnings: tuple[Problem, ...]


def offline_version(configured: str) -> Version:
    """Where kubeadm would ask the internet: the kubelet's version, or a tested one. `stable-1.33` keeps its series."""
    with suppress(ValueError):
        return Version.parse(configured)
    candidates = [facts.kubelet_version() or NEWEST, *TESTED]
    if series := Version.of_label(configured):
        return next((version for version in candidates if skew.same_series(version, series)), series)
    return candidates[0]


def check_file(path: str, patches: str, version: Version | None, ignored: Sequence[str]) -> Verdict:
    configuration = read_config(path)
    version = version or offline_version(configuration.cluster.kubernetes_version)
    errors, warnings = _ignoring(ignored).split(config.check_upgrade(configuration))
    for workflow in _workflows(configuration):
        problems, configured = _check(configuration, workflow, patches, version)
        standing, others = _ignoring([*ignored, *configured]).split(problems)
        errors, warnings = errors + standing, warnings + others
    return Verdict(version=version, errors=_in_order(errors), warnings=_in_order(set(warnings) - set(errors)))


def _ignoring(names: Sequence[str]) -> Ignored:
    return Ignored(["all"] if "all" in map(str.lower, names) else names)


def _workflows(configuration: Configuration) -> list[config.Workflow]:
    owners: dict[config.Workflow, set[str]] = {"init": {INIT, CLUSTER, PROXY}, "join": {JOIN}, "reset": {RESET}}
    return [workflow for workflow, kinds in owners.items() if kinds & configuration.kinds] or ["init"]


def _check(
    configuration: Configuration, workflow: config.Workflow, patches: str, version: Version
) -> tuple[list[Problem], Sequence[str]]:
    """The problems, and the checks that the workflow's own document ignores."""
    from joinctl.inputs.patch_folder import read_patches
    from joinctl.inputs.preview import preview
    from joinctl.patching import PatchSet

    if workflow == "reset":
        problems = [*configuration.problems, *config.check(configuration, workflow, version)]
        return problems, configuration.reset.ignore_preflight_errors
    if workflow == "join":  # A join takes this document from the cluster, never from the file.
        configuration = replace(configuration, cluster=ClusterConfiguration())
    settings = configuration.init if workflow == "init" else configuration.join
    folder = patches or settings.patches.directory
    patch_set = read_patches(Path(folder)) if folder else PatchSet()
    problems = list(preview(configuration, patch_set, workflow=workflow, version=version).problems)
    if workflow == "join":
        problems += config.check_discovery_is_complete(configuration)
    return problems, settings.node_registration.ignore_preflight_errors


def _in_order(problems: Sequence[Problem] | set[Problem]) -> tuple[Problem, ...]:
    def place(problem: Problem) -> tuple[str, int, str]:
        source = problem.source
        return source.name if source else "", (source and source.line) or 0, problem.cause

    unplaced_twins = {replace(problem, source=None) for problem in problems if problem.source}
    return tuple(sorted(set(problems) - unplaced_twins, key=place))
