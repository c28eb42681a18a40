"""The deb and the rpm. Both hold the same tree and the same scripts, and each format's own tool builds it."""

import gzip
import platform
import shutil
import sys
from pathlib import Path

from joinctl import __version__
from joinctl.config.layout import Layout
from joinctl.host import kubelet_unit
from lab.cache import CHECKOUT
from shipping import man_pages
from shipping.tools import GLIBC, HERE, run

_SUMMARY = "drop-in for kubeadm that looks after a cluster's whole life"
_DESCRIPTION = "joinctl builds, changes, upgrades, backs up and repairs Kubernetes clusters."
_RELEASE = 1  # rpm replaces a package only with one whose version or release is higher.
_COMPLETIONS = {
    "bash": "usr/share/bash-completion/completions/joinctl",
    "fish": "usr/share/fish/vendor_completions.d/joinctl.fish",
    "zsh": "usr/share/zsh/site-functions/_joinctl",
}
_SCRIPTS = {  # dpkg's name and rpm's.
    "after-install.sh": ("postinst", "%post"),
    "before-remove.sh": ("prerm", "%preun"),
    "after-remove.sh": ("postrm", "%postun"),
}


def lay_out(bundle: Path, root: Path) -> None:
    """The bundle is installed unpacked, so a package needs no launcher and no folder to write."""
    contents = {
        "usr/share/doc/joinctl/copyright": (bundle / "NOTICES").read_bytes(),
        "usr/share/joinctl/kubelet.service.d/09-joinctl.conf": kubelet_unit.drop_in_for(Layout(), "/usr/bin/kubelet"),
        **{f"usr/lib/systemd/system/{unit.name}": unit.read_bytes() for unit in (CHECKOUT / "systemd").iterdir()},
    }
    for shell, name in _COMPLETIONS.items():
        contents[name] = run(sys.executable, "-m", "joinctl", "completion", shell).encode()
    for name, text in man_pages.pages().items():
        contents[f"usr/share/man/man1/{name}.gz"] = gzip.compress(text.encode(), mtime=0)
    for name, content in contents.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content)
    # SELinux labels a file below /usr/lib as a library, and a service that starts from one stays in systemd's domain.
    shutil.copytree(bundle, root / "usr/libexec/joinctl")
    (root / "usr/bin").mkdir()
    (root / "usr/bin/joinctl").symlink_to("../libexec/joinctl/joinctl")
    run("chmod", "-R", "u=rwX,go=rX", root)


def deb(root: Path, scratch: Path, folder: Path) -> Path:
    tree = Path(shutil.copytree(root, scratch / "deb", symlinks=True))
    (tree / "usr/share/zsh/site-functions").rename(tree / "usr/share/zsh/vendor-completions")
    architecture = {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()]
    fields = {
        "Package": "joinctl",
        "Version": __version__,
        "Architecture": architecture,
        "Maintainer": "joinctl",
        "Installed-Size": run("du", "-sk", tree).split()[0],
        "Depends": f"libc6 (>= 2.{GLIBC}), libstdc++6, zlib1g",
        "Section": "admin",
        "Priority": "optional",
        "Description": f"{_SUMMARY}\n {_DESCRIPTION}",
    }
    (tree / "DEBIAN").mkdir(mode=0o755)
    (tree / "DEBIAN/control").write_text("".join(f"{name}: {value}\n" for name, value in fields.items()))
    for source, (name, _) in _SCRIPTS.items():
        (tree / "DEBIAN" / name).write_text(f"#!/bin/sh\nset -e\n{(HERE / source).read_text()}")
        (tree / "DEBIAN" / name).chmod(0o755)
    output = folder / f"joinctl_{__version__}_{architecture}.deb"
    run("dpkg-deb", "--root-owner-group", "-Zgzip", "-z6", "--build", tree, output)
    return output


def rpm(root: Path, scratch: Path, folder: Path) -> Path:
    scripts = "".join(
        f"{section}\n{(HERE / source).read_text().replace('%', '%%')}\n" for source, (_, section) in _SCRIPTS.items()
    )
    spec = scratch / "joinctl.spec"
    # Stripping would cut off the code that PyInstaller appends to the program. RHEL 8 can read gzip.
    spec.write_text(f"""\
%define __os_install_post %{{nil}}
%define debug_package %{{nil}}
%define _build_id_links none
%define _binary_payload w6.gzdio
Name: joinctl
Version: {__version__}
Release: {_RELEASE}
Summary: {_SUMMARY}
License: see /usr/share/doc/joinctl/copyright
AutoReqProv: no
Requires: libc.so.6(GLIBC_2.{GLIBC})(64bit), libstdc++.so.6()(64bit), libz.so.1()(64bit)

%description
{_DESCRIPTION}

%install
cp -a '{root}/.' '%{{buildroot}}'

{scripts}
%files
%defattr(-,root,root)
/usr/bin/joinctl
/usr/lib/systemd/system/*
/usr/libexec/joinctl
/usr/share/joinctl
/usr/share/man/man1/*
%dir /usr/share/doc/joinctl
%license /usr/share/doc/joinctl/copyright
{"".join(f"/{name}{chr(10)}" for name in _COMPLETIONS.values())}""")
    run("rpmbuild", "-bb", "--define", f"_topdir {scratch}/rpm", "--define", f"_dbpath {scratch}/rpm/db", spec)
    (built,) = scratch.glob("rpm/RPMS/*/*.rpm")
    return Path(shutil.move(built, folder / built.name))
