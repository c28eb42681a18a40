"""How the `joinctl etcd` commands that only talk to etcd find it."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from joinctl.config.layout import Layout
from joinctl.config.model import DEFAULT_CERTIFICATES_DIR
from joinctl.etcd.client import Etcd
from joinctl.inputs.cluster import connect_etcd
from joinctl.inputs.installed import read_installed
from joinctl.machine import Machine

CertDir = Annotated[Path, typer.Option(help="Where etcd/ca.crt is, if this machine has no etcd manifest to say so.")]
Kubeconfig = Annotated[Path, typer.Option(help="For finding the members, if this machine knows of none that answers.")]
CERTIFICATES, ADMIN = Path(DEFAULT_CERTIFICATES_DIR), Layout().kubeconfig("admin")


def connect(cert_dir: Path, kubeconfig: Path) -> Etcd:
    machine = Machine()
    return connect_etcd(
        machine, replace(read_installed(machine, cert_dir), certificates_dir=cert_dir), None, kubeconfig
    )
