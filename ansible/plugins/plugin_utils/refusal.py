"""A reason to stop the run, in the form of joinctl's own errors."""


class Refusal(Exception):
    @classmethod
    def of(cls, cause: str, fix: str) -> "Refusal":
        return cls(f"error: {cause}\n  fix: {fix}")
