"""Bounds on one input file. Real files are a few KiB and under 15 levels deep; a ConfigMap holds 1 MiB at most."""

from joinctl.errors import InputError, Problem, Source

MAX_BYTES = 4 * 1024 * 1024
MAX_DEPTH = 100
MAX_VALUES = 100_000  # Keys count too. Each value costs about a KiB by the time that it is checked.
MAX_ALIASED_VALUES = 50_000


def too_large(source: Source, cause: str) -> InputError:
    fix = "check that this is the file you meant; no configuration needs that much"
    return InputError(Problem(code="InputTooLarge", cause=cause, fix=fix, source=source))
