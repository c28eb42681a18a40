"""The tokens that `token create` is asked for, from its flags or a configuration file."""

from dataclasses import replace
from typing import Any

from joinctl.config.kinds import INIT
from joinctl.config.load import Configuration, Origins
from joinctl.config.model import BootstrapToken
from joinctl.documents.durations import parse_duration
from joinctl.engine import events
from joinctl.errors import InputError, Problem, Source, errors_in
from joinctl.inputs.config_file import read_config
from joinctl.validation import credentials
from joinctl.validation.findings import Findings


def requested(
    config: str | None,
    *,
    token: str,
    description: str | None,
    ttl: str | None,
    usages: list[str] | None,
    groups: list[str] | None,
    certificate_key: str,
) -> list[BootstrapToken]:
    """Flags apply to the file's first token. An empty `token` stands for a random one."""
    configuration = Configuration() if config is None else read_config(config)
    problems = list(configuration.problems)
    given: dict[str, Any] = {"token": token or None, "description": description, "usages": usages, "groups": groups}
    given = {field: tuple(value) if isinstance(value, list) else value for field, value in given.items()}
    try:
        given["ttl"] = None if ttl is None else parse_duration(ttl)
        if (given["ttl"] or 0) < 0:
            raise ValueError(f"{ttl} is negative, and would make a token that never expires")
    except ValueError as error:
        problems.append(Problem(code="InvalidFlag", cause=str(error), fix="write it as 2h", source=Source("--ttl")))
    given = {field: value for field, value in given.items() if value is not None}
    first, *rest = configuration.init.bootstrap_tokens or (BootstrapToken(),)
    wanted = [replace(first, **given), *rest]

    flags: Any = {(INIT, ("bootstrapTokens", 0, field)): f"--{field}".replace("--token", "TOKEN") for field in given}
    flags[INIT, ("certificateKey",)] = "--certificate-key"
    origins = Origins(documents=configuration.origins.documents, flags=flags)
    found = Findings(replace(configuration, origins=origins), INIT)
    credentials.check_bootstrap_tokens(found, wanted)
    credentials.check_certificate_key(found, certificate_key)
    problems += found.problems
    events.warn(problem for problem in problems if problem.warning)
    if errors := errors_in(problems):
        raise InputError(*errors)
    return wanted
