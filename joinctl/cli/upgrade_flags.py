"""The flags of the upgrade commands, and how they and an UpgradeConfiguration make a run."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Annotated, ClassVar

import typer

from joinctl.change.decide.upgrade import Upgrade, UpgradeRequest
from joinctl.cli.arguments import listed
from joinctl.cli.changing import ChangeFlags, Overwrite, asked_of
from joinctl.cli.config_options import Config
from joinctl.config.kinds import INIT, JOIN, UPGRADE
from joinctl.config.load import Configuration, Override, load
from joinctl.config.model import Patches, UpgradeApply
from joinctl.engine import events
from joinctl.engine.graph import Selection
from joinctl.errors import InputError, Problem, errors_in
from joinctl.host import called
from joinctl.inputs.config_file import read_config
from joinctl.machine import Machine
from joinctl.phases.change.run import ChangeRun, ChangeWorkflow
from joinctl.phases.upgrade.preflight import UpgradeRun
from joinctl.validation import config
from joinctl.versions import Version

_OF_OTHER_DOCUMENTS = ("UnknownField", "WrongType", "ExtraArgsMap")


@dataclass(frozen=True, kw_only=True)
class UpgradeNodeFlags(ChangeFlags):
    section: ClassVar[str] = "node"

    yes: Annotated[bool, typer.Option("--yes", "-y", hidden=True)] = False
    config: Config = None
    patches: Annotated[str | None, typer.Option(help="A folder of patches, in place of the remembered ones.")] = None
    overwrite: Overwrite = False
    etcd_upgrade: Annotated[bool | None, typer.Option(help="Upgrade stacked etcd too. Default: yes.")] = None
    certificate_renewal: Annotated[
        bool | None, typer.Option(help="Renew the certificates of what is replaced. Default: yes.")
    ] = None

    def given(self) -> dict[str, object]:
        """By the fields of the configuration. A switch that is left out is None."""
        return {
            "dry_run": self.dry_run or None,
            "etcd_upgrade": self.etcd_upgrade,
            "certificate_renewal": self.certificate_renewal,
            "patches": self.patches and Patches(directory=self.patches),
        }

    @cached_property
    def file(self) -> Configuration:
        """Its other documents are passed over: the cluster and the node remember theirs."""
        found = read_config(self.config)
        problems = [each for each in found.problems if each.code not in _OF_OTHER_DOCUMENTS]
        if errors := errors_in(problems := [*problems, *config.check_upgrade(found)]):
            raise InputError(*errors)
        events.warn(problems)
        if others := sorted(found.kinds - {UPGRADE}):
            events.note(f"passed over, since `joinctl apply` is what changes them: {', '.join(others)}")
        return found

    @cached_property
    def asked(self) -> UpgradeApply:
        """The command's section of the file, under the flags."""
        section = getattr(self.file.upgrade, self.section)
        known = {field.name for field in fields(UpgradeApply)}
        values = {name: value for name, value in (vars(section) | _set(self.given())).items() if name in known}
        asked = UpgradeApply(**values)
        ignored = (*asked.ignore_preflight_errors, *listed(self.ignore_preflight_errors))
        return replace(asked, ignore_preflight_errors=ignored)

    def target(self, words: list[str]) -> Version | None:
        """From the last argument, or else from the file."""
        text = words[-1] if words else self.asked.kubernetes_version
        try:
            return Version.parse(text) if text else None
        except ValueError as error:
            source = None if words else self.file.locate(UPGRADE, self.section, "kubernetesVersion")
            fix = "write all three numbers; joinctl asks no server for the latest release"
            raise InputError(Problem(code="InvalidVersion", cause=str(error), fix=fix, source=source)) from None

    def upgrade(
        self,
        phases: ChangeWorkflow[UpgradeRequest, Upgrade],
        selection: Selection,
        machine: Machine,
        target: Version | None,
    ) -> UpgradeRun:
        """As with kubeadm, only `upgrade apply` asks first. Under its name, a --config names all the patches."""
        asked, first, folder = self.asked, self.section != "node", self.asked.patches.directory
        given: list[tuple[str, object, str]] = [("dryRun", asked.dry_run, "--dry-run")]
        given += (
            [("patches.directory", folder, "--patches")] if folder or (called.as_kubeadm() and self.file.kinds) else []
        )
        overrides = [Override(kind, *each) for kind in (INIT, JOIN) for each in given]
        request = UpgradeRequest(
            **asked_of(machine, load(None, "", overrides), asked.ignore_preflight_errors),
            overwrite=self.overwrite,
            first=first,
            target=target,
            asked=asked,
            chosen=selection.chosen,
            timeouts=self.file.upgrade.timeouts if UPGRADE in self.file.kinds else None,
            keeps_edits=called.as_kubeadm() and not self.overwrite,
            is_preview=self.section in ("plan", "diff"),
        )
        asking = ChangeFlags(yes=self.yes or asked.force_upgrade or asked.dry_run or not first)
        return ChangeRun(phases, request, selection, machine, self.kubeconfig, asking.ask)


@dataclass(frozen=True, kw_only=True)
class UpgradeApplyFlags(UpgradeNodeFlags):
    section: ClassVar[str] = "apply"

    words: Annotated[list[str] | None, typer.Argument(metavar="[phase NAME] VERSION", show_default=False)] = None
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")] = False
    force: Annotated[bool, typer.Option("--force", "-f", help="Pass the skew rules that allow it, and do not ask.")] = (
        False
    )
    allow_experimental_upgrades: Annotated[
        bool, typer.Option("--allow-experimental-upgrades", help="Allow an alpha, a beta or a release candidate.")
    ] = False
    allow_release_candidate_upgrades: Annotated[
        bool, typer.Option("--allow-release-candidate-upgrades", help="Allow a release candidate.")
    ] = False
    print_config: Annotated[
        bool, typer.Option("--print-config", help="Show the ClusterConfiguration that is used.")
    ] = False

    def given(self) -> dict[str, object]:
        return super().given() | {
            "force_upgrade": self.force or None,
            "allow_experimental_upgrades": self.allow_experimental_upgrades or None,
            "allow_rc_upgrades": self.allow_release_candidate_upgrades or None,
            "print_config": self.print_config or None,
        }


def no_version() -> InputError:
    fix = "name it, as in `joinctl upgrade apply v1.34.3`; `joinctl upgrade plan` suggests one"
    return InputError(Problem(code="InvalidVersion", cause="there is no version to upgrade to", fix=fix))


def _set(values: dict[str, object]) -> dict[str, object]:
    return {name: value for name, value in values.items() if value not in (None, "")}
