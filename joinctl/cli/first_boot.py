"""Turns the arguments of init or join into the files that a node needs to run them, and checks them on the way."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path, PurePosixPath

from joinctl import documents
from joinctl.cli.boot_checks import Flags, Name, check, parse
from joinctl.cloud import local_files, secrets
from joinctl.cloud.boot_script import Boot, Download, boot_script
from joinctl.cloud.redaction import without_secrets
from joinctl.cloud.user_data import HOME, SECRETS, CarriedFile
from joinctl.cloud.words import Words
from joinctl.config.kinds import INIT, JOIN, V1BETA4
from joinctl.config.load import Configuration, Override, load
from joinctl.documents.limits import MAX_BYTES
from joinctl.engine import events
from joinctl.errors import InputError, Problem, Source
from joinctl.inputs.patch_folder import read_patches
from joinctl.patching import PatchSet
from joinctl.pki import named_files

DEFAULT_WAIT = "15m"
# What a command is taken to print, while the rest is checked.
_STAND_INS = {"token": "sample.0123456789abcdef", "certificate-key": "0" * 64}
# join has no flag that reads these from a file, so they travel in the configuration.
_SPLIT_TOKENS = {
    "--discovery-token": "discovery.bootstrapToken.token",
    "--tls-bootstrap-token": "discovery.tlsBootstrapToken",
}


def assemble(
    workflow: Name,
    argv: list[str],
    folder: Path | None,
    commands: Mapping[str, str],
    download: Download | None,
    extra_files: Sequence[str] = (),
) -> list[CarriedFile]:
    """`commands` maps a secret's file name to what prints it on the node."""
    job = _Job(workflow, argv, commands)
    made = secrets.parse(local_files.read_folder(folder), folder) if folder else None
    version = job.words.take("--kubernetes-version") if workflow == "join" else None
    job.add_defaults()
    job.take_secrets(made)
    flags, configuration = job.read()
    patches, problems = job.take_patches(configuration)
    problems += job.take_discovery_file(configuration)
    job.take_config(configuration)
    job.take_ca(made)
    placed = job.take_files(extra_files)
    plan = check(workflow, flags, configuration, patches, version, problems)
    # A joining control plane gets them with the certificates.
    named = named_files.in_pods(plan.pods) if workflow == "init" else {}
    events.warn(_not_given(name, path) for name, path in named.items() if PurePosixPath(path) not in placed.values())
    boot = Boot(
        arguments=[workflow, *job.words.rest, *job.paths],
        secret_copies=job.secret_copies,
        commands=commands,
        download=download,
        placed=placed,
        ca_folder=configuration.cluster.certificates_dir if made and workflow == "init" else None,
    )
    return [*job.files, boot_script(boot)]


class _Job:
    """Moves each argument that names a local file or holds a secret from `words` into `files`."""

    def __init__(self, workflow: Name, argv: list[str], commands: Mapping[str, str]) -> None:
        pasted = next(
            n for n in (2, 1, 0) if argv[:n] in (["kubeadm", workflow], ["joinctl", workflow], [workflow], [])
        )
        self.words, self.is_init, self.commands = Words(argv[pasted:]), workflow == "init", commands
        self.files: list[CarriedFile] = []
        self.paths: list[str] = []  # Flags that point at those files on the node.
        self.secret_copies: dict[str, str] = {}
        self._secrets: dict[str, str] = {}
        self._config_path = self.words.take("--config")
        self._config = None if self._config_path is None else local_files.read(self._config_path, "--config")
        for name, text in commands.items():
            if not text.strip():
                raise _invalid(f"--{name.replace('.', '-')}-command", "the command is empty", "give one")

    def read(self) -> tuple[Flags, Configuration]:
        """As the node will, but with the secrets as plain flags."""
        words = Words(self.words.rest)
        words.take("--certificate-key-file")  # It may be a pipe, which can be read only once.
        argv = [*words.rest, *(f"--{name}={value}" for name, value in self._secrets.items())]
        name = "<stdin>" if self._config_path == "-" else self._config_path or ""
        flags = parse("init" if self.is_init else "join", argv, load(self._config, name))
        # This machine's variables count only where take_secrets has chosen them.
        overrides = [override for override in flags.overrides() if not override.flag.startswith("JOINCTL_")]
        return flags, load(self._config, name, overrides)

    def add_defaults(self) -> None:
        if self.is_init:
            # What init prints goes to the console and to cloud-init's log.
            self.words.default("--skip-token-print")
            self.words.default("--skip-certificate-key-print")
        else:
            self.words.default("--wait-for-cluster", DEFAULT_WAIT)

    def take_secrets(self, made: secrets.ClusterSecrets | None) -> None:
        self._take_secret("token", made.token if made else "", wanted=True)
        _, configuration = self.read()
        discovery = configuration.join.discovery
        if made and self.is_init and configuration.cluster.control_plane_endpoint:
            self.words.default("--upload-certs")
        if made and not self.is_init and not discovery.file:
            pins = discovery.bootstrap_token.ca_cert_hashes if discovery.bootstrap_token else ()
            if pins and made.pin not in map(str.lower, pins):
                raise _invalid("--secrets", "its CA is not one that the other arguments pin", "remove the pin")
            self.words.rest += [] if pins else [f"--discovery-token-ca-cert-hash={made.pin}"]
        wanted = "--upload-certs" in self.words if self.is_init else configuration.join.control_plane is not None
        if not (wanted or self.is_init):
            if "certificate-key" in self.commands:
                raise _invalid("--certificate-key-command", "a worker has no use for the key", "add --control-plane")
            for flag in ("--certificate-key", "--certificate-key-file"):
                self.words.take(flag)
        self._take_secret("certificate-key", made.certificate_key if made else "", wanted=wanted)

    def _take_secret(self, name: str, from_folder: str, *, wanted: bool) -> None:
        by_command = name in self.commands
        value = local_files.take_secret(name, self.words, by_command=by_command, from_folder=from_folder, wanted=wanted)
        if value:
            self.files.append(CarriedFile(SECRETS / name, f"{value}\n".encode()))
        if value or by_command:
            self._secrets[name] = value or _STAND_INS[name]
            self.paths.append(f"--{name}-file={SECRETS / name}")

    def take_patches(self, configuration: Configuration) -> tuple[PatchSet, list[Problem]]:
        by_flag = self.words.take("--patches") is not None
        directory = (configuration.init if self.is_init else configuration.join).patches.directory
        if not directory:
            return PatchSet(), []
        if not by_flag and _is_elsewhere(directory):
            return PatchSet(), [_not_carried(directory)]
        patches = read_patches(Path(directory))
        self.files += [CarriedFile(HOME / "patches" / file.path, file.data) for file in patches.files]
        self.paths.append(f"--patches={HOME / 'patches' if patches.files else ''}")
        return patches, []

    def take_discovery_file(self, configuration: Configuration) -> list[Problem]:
        file = configuration.join.discovery.file
        if self.is_init or not file or "://" in file.kube_config_path or not file.kube_config_path:
            return []
        path = file.kube_config_path
        if _is_elsewhere(path):
            return [_not_carried(path)]
        self.words.take("--discovery-file")
        content = local_files.read(path, "--discovery-file")
        kubeconfig = documents.load(content, path)
        if not isinstance(kubeconfig, dict) or not kubeconfig.get("clusters"):
            raise _invalid(path, "this is not a kubeconfig with a cluster", "check the path")
        self._carry("--discovery-file", local_files.with_redacted_copy("discovery.yaml", content, [kubeconfig]))
        return []

    def take_config(self, configuration: Configuration) -> None:
        content = self._config
        values = [each.value for each in documents.parse(content or b"", "") if isinstance(each.value, dict)]
        # One file may serve every role, but a joining node has no business with init's tokens and key.
        own = [without_secrets([v])[0] if v.get("kind") == INIT and not self.is_init else v for v in values]
        if own != values:
            values, content = own, documents.dump_all(own).encode()
        if overrides := list(self._take_split_tokens(configuration)):
            if not any(value.get("kind") == JOIN for value in values):
                values.append({"apiVersion": V1BETA4, "kind": JOIN})
            for override in overrides:
                override.apply(next(value for value in values if value.get("kind") == JOIN))
            content = documents.dump_all(values).encode()
        if content is not None:
            self._carry("--config", local_files.with_redacted_copy("config.yaml", content, values))

    def _take_split_tokens(self, configuration: Configuration) -> Iterator[Override]:
        if not [flag for flag in _SPLIT_TOKENS if self.words.take(flag) is not None]:
            return
        if "token" in self.commands:
            raise _invalid("--token-command", f"it cannot be used with {' or '.join(_SPLIT_TOKENS)}", "use one token")
        self.files = [file for file in self.files if file.path != SECRETS / "token"]
        self.paths = [path for path in self.paths if not path.startswith("--token-file=")]
        discovery = configuration.join.discovery
        final = (discovery.bootstrap_token and discovery.bootstrap_token.token, discovery.tls_bootstrap_token)
        for (flag, path), token in zip(_SPLIT_TOKENS.items(), final, strict=True):
            if token:
                yield Override(JOIN, path, token, flag)

    def take_ca(self, made: secrets.ClusterSecrets | None) -> None:
        if not (made and self.is_init):
            if "ca.key" in self.commands:
                raise _invalid("--ca-key-command", "it needs --init and --secrets", "only a first node takes the CA")
            return
        self.files.append(CarriedFile(HOME / "ca.crt", made.ca_certificate))
        if "ca.key" not in self.commands:
            if made.ca_key is None:
                raise _invalid("--secrets", "the folder has no ca.key", "put it back, or use --ca-key-command")
            self.files.append(CarriedFile(SECRETS / "ca.key", made.ca_key))

    def take_files(self, pairs: Sequence[str]) -> dict[PurePosixPath, PurePosixPath]:
        """Each travels as a secret, since an encryption configuration is one. Gives where each belongs."""
        placed: dict[PurePosixPath, PurePosixPath] = {}
        for number, pair in enumerate(pairs, 1):
            target, _, source = pair.partition("=")
            if not (source and target.startswith("/") and not target.endswith("/")):
                fix = "write the file's absolute path on the node, then =, then its path here"
                raise _invalid("--file", f"{pair!r} is not PATH=FILE", fix)
            if PurePosixPath(target) in placed.values():
                raise _invalid("--file", f"{target} is given twice", "keep one")
            if len(content := local_files.read(source, "--file")) > MAX_BYTES:
                raise _invalid("--file", f"{source} is too large for user data", "put it on the image")
            placed[SECRETS / f"file-{number}"] = PurePosixPath(target)
            self.files.append(CarriedFile(SECRETS / f"file-{number}", content))
        return placed

    def _carry(self, flag: str, files: list[CarriedFile]) -> None:
        self.files += files
        if files[0].is_secret:
            self.secret_copies[flag] = files[0].path.name
        else:
            self.paths.append(f"{flag}={files[0].path}")


def _is_elsewhere(path: str) -> bool:
    return path.startswith("/") and not os.path.lexists(path)


def _not_carried(path: str) -> Problem:
    cause, fix = "this is not on this machine, so it is neither checked nor carried", "make sure that the image has it"
    return Problem(code="NotCarried", cause=cause, fix=fix, source=Source(path), warning=True)


def _not_given(flag: str, path: Path) -> Problem:
    cause, fix = f"{flag} names this file, and it is not carried", f"add --file {path}=FILE, unless the image has it"
    return Problem(code="NotCarried", cause=cause, fix=fix, source=Source(str(path)), warning=True)


def _invalid(source: str, cause: str, fix: str) -> InputError:
    return InputError(Problem(code="InvalidFlag", cause=cause, fix=fix, source=Source(source)))
