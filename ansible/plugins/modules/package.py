"""Installs packages with apt or dnf, at one Kubernetes version if asked."""

from __future__ import annotations

import re
from pathlib import Path

from ansible.module_utils.basic import AnsibleModule

DOCUMENTATION = """
module: package
short_description: Install the kubelet's package at a version, or joinctl's
description:
  - Kubernetes has one repository for each minor release. This points the machine's entry at the one that is needed.
  - It goes past apt's hold and dnf's exclusion, and leaves both in place.
author: The joinctl project
options:
  names:
    description: Packages, or the paths of their files.
    type: list
    elements: str
    required: true
  version:
    description: The Kubernetes version that they are to have.
  download_only:
    description: Only fetch them, so that a missing one is found before a drain.
    type: bool
"""

_SOURCES = ("apt/sources.list", "apt/sources.list.d/*.list", "apt/sources.list.d/*.sources", "yum.repos.d/*.repo")
_SERIES = re.compile(rb"(?m)^([^#\n]*core:/stable:/)v\d+\.\d+")
_QUIET = {"DEBIAN_FRONTEND": "noninteractive", "NEEDRESTART_SUSPEND": "1", "LC_ALL": "C"}


def follow_series(etc: Path, version: str) -> None:
    """A machine that lists that series already, perhaps beside others, is left alone."""
    series = b"v" + version.rpartition(".")[0].encode()
    files = {file: file.read_bytes() for pattern in _SOURCES for file in etc.glob(pattern)}
    found = {file: [each[0] for each in _SERIES.finditer(content)] for file, content in files.items()}
    if not any(entry.endswith(series) for entries in found.values() for entry in entries):
        for file in (file for file in files if found[file]):
            file.write_bytes(_SERIES.sub(rb"\1" + series, files[file]))


class Packages:
    def __init__(self, module: AnsibleModule) -> None:
        self.module, self.names, self.download_only = module, module.params["names"], module.params["download_only"]
        self.version = re.split("[-+]", module.params["version"].lstrip("v"))[0]

    def run(self, *words: str, check: bool = True) -> tuple[int, str]:
        code, out, err = self.module.run_command(list(words), environ_update=_QUIET, expand_user_and_vars=False)
        if code and check:
            fix = "see that this machine has a package source with it"
            fix += ", or install it in a joinctl_kubelet_hook" if self.version else ""
            self.module.fail_json(msg=f"error: `{' '.join(words)}` failed:\n{err.strip() or out}\n  fix: {fix}")
        return code, out

    def apt(self) -> bool:
        wanted = [f"{name}={self.version}-*" if self.version else name for name in self.names]
        options = ["--allow-downgrades", "--allow-change-held-packages", "-oDpkg::Options::=--force-confold"]
        install = ["apt-get", "install", "--yes", "-oDPkg::Lock::Timeout=300", *options, *wanted]
        code, out = self.run(*install, "--simulate", check=False)
        is_due = bool(code or re.search(r"(?m)^(Inst|Conf) ", out))
        if is_due and not self.module.check_mode:
            if code:  # Another source's failure is no reason to stop.
                self.run("apt-get", "update", check=False)
            self.run(*install, *["--download-only"] * self.download_only)
        if self.version and not (self.download_only or self.module.check_mode):
            self.run("apt-mark", "hold", *self.names)
        return is_due

    def dnf(self) -> bool:
        wanted = [f"{name}-{self.version}" if self.version else name for name in self.names]
        install = ["dnf", "install", *["--setopt=disable_excludes=all,*"] * bool(self.version), *wanted]
        is_due = bool(self.run(*install, "--assumeno", check=False)[0])
        if is_due and not self.module.check_mode:
            self.run(*install, "--assumeyes", "--refresh", *["--downloadonly"] * self.download_only)
        return is_due


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "names": {"type": "list", "elements": "str", "required": True},
            "version": {"default": ""},
            "download_only": {"type": "bool", "default": False},
        },
        supports_check_mode=True,
    )
    packages = Packages(module)
    tool = next((name for name in ("dnf", "apt-get") if module.get_bin_path(name)), None)
    if not tool:
        fix = "give the kubelet by joinctl_kubelet_hook, and joinctl by joinctl_file or joinctl_url"
        module.fail_json(msg=f"error: this machine has neither apt nor dnf\n  fix: {fix}")
    if packages.version and not module.check_mode:
        follow_series(Path("/etc"), packages.version)
    module.exit_json(changed=packages.dnf() if tool == "dnf" else packages.apt())


if __name__ == "__main__":
    main()
