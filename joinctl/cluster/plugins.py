"""Credentials from a kubeconfig's `exec` plugin or `auth-provider`, by way of the Kubernetes client."""

from dataclasses import replace
from typing import Any

from joinctl.config import kubeconfig
from joinctl.config.kubeconfig import Access
from joinctl.errors import Problem, TrustError

_CREDENTIALS = ("token", "clientCertificateData", "clientKeyData")


def resolved(access: Access) -> Access:
    """With the plugin's token or certificate. As in Go, credentials in the file itself make the plugin needless."""
    if not access.plugin or access.token or (access.certificate and access.key):
        return access
    from kubernetes.config import ConfigException

    try:
        status = _run(access) if "exec" in access.plugin else _ask_provider(access)
        token, certificate, key = (status.get(name) or "" for name in _CREDENTIALS)
        found = replace(access, token=token.strip(), certificate=certificate.encode(), key=key.encode(), plugin={})
    except (ConfigException, OSError) as error:
        raise _failure(access, str(error).removeprefix("exec: ")) from None
    except (LookupError, TypeError, AttributeError, ValueError):
        # The client raises these for a malformed entry or answer, and for a plugin that fails on a terminal.
        raise _failure(access, "it gave no ExecCredential, or its entry is malformed") from None
    if not found.has_credentials:
        raise _failure(access, "it gave neither a token nor a certificate with its key")
    return found


def _run(access: Access) -> Any:
    """The client's own loader would only log a failure, and go on without credentials."""
    from kubernetes.config.exec_provider import ExecProvider
    from kubernetes.config.kube_config import ConfigNode

    cluster = kubeconfig.cluster_entry(access) | ({"insecure-skip-tls-verify": True} if access.insecure else {})
    cluster |= {"config": access.plugin["config"]} if "config" in access.plugin else {}
    return ExecProvider(ConfigNode("exec", access.plugin["exec"]), None, ConfigNode("cluster", cluster)).run()


def _ask_provider(access: Access) -> Any:
    from kubernetes.client.configuration import Configuration
    from kubernetes.config.kube_config import KubeConfigLoader

    config = kubeconfig.document(access, cluster="only", user="only")
    config["clusters"][0]["cluster"], config["users"][0]["user"] = {"server": access.server}, dict(access.plugin)
    settings = Configuration()
    KubeConfigLoader(config).load_and_set(settings)
    return {"token": next(iter(settings.api_key.values()), "").removeprefix("Bearer ")}


def _failure(access: Access, reason: str) -> TrustError:
    entry = access.plugin.get("exec")
    entry = entry if isinstance(entry, dict) else {}
    cause = f"the kubeconfig's credential plugin, {entry.get('command') or 'its auth-provider'}, failed: {reason}"
    fix = "run it by hand as this user, and correct it or its entry in the kubeconfig"
    hint = tuple(str(entry.get("installHint") or "").splitlines())
    return TrustError(Problem(code="CredentialPlugin", cause=cause, fix=fix, detail=hint))
