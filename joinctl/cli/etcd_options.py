"""How the `joinctl etcd` commands that only talk to etcd find it."""

from pathlib import Path
from typing import Annotated

import typer

from joinctl.config.layout import Layout
from joinctl.config.model import DEFAULT_CERTIFICATES_DIR
from joinctl.etcd import local
from joinctl.etcd.client import Etcd
from joinctl.inputs.installed import read_installed

CertDir = Annotated[Path, typer.Option(help="Where etcd/ca.crt is, if this machine has no etcd manifest to say so.")]
Kubeconfig = Annotated[Path, typer.Option(help="For finding the members, if this machine knows of none that answers.")]
CERTIFICATES, ADMIN = Path(DEFAULT_CERTIFICATES_DIR), Layout().kubeconfig("admin")


def connect(cert_dir: Path, kubeconfig: Path) -> Etcd:
    return local.connect(read_installed(Layout(), cert_dir).etcd, cert_dir, kubeconfig)
