"""init's flags that have no field in its configuration."""

from dataclasses import dataclass
from pathlib import Path

from joinctl.errors import Problem


@dataclass(frozen=True, kw_only=True)
class InitOptions:
    upload_certs: bool = False
    encrypt_secrets: bool = False
    print_token: bool = True
    print_certificate_key: bool = True
    print_manifest: bool = False  # Add-ons go to stdout instead of the cluster.
    kubeconfig: Path | None = None  # Other credentials than admin.conf, for the phases that talk to the cluster.
    unread_secrets: tuple[Problem, ...] = ()  # Files that were named and are gone; a finished node needs none.
