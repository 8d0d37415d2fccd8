"""Settings and stored records: pydantic models that refuse unknown keys and fail in one line."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from harness.common.errors import HarnessError, unknown


class Model(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    @classmethod
    def parse(cls, data: Any, source: object) -> Self:
        """Validate `data`. `source` says where it came from, for the error."""
        version = cls.model_fields.get("format")
        stored = data.get("format") if isinstance(data, dict) else None
        if version and isinstance(stored, int) and stored > version.default:
            raise HarnessError(
                f"{source} has the newer format {stored}, and this version reads up to {version.default}. "
                "Upgrade overcooked-harness."
            )
        try:
            return cls.model_validate(data)
        except ValidationError as error:
            # A misspelt key also shows as a missing one, and the spelling is the better clue.
            problem = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
        key = ".".join(map(str, problem["loc"]))
        if problem["type"] == "extra_forbidden" and len(problem["loc"]) == 1:
            raise HarnessError(f"{source}: {unknown('setting', key, cls.model_fields)}")
        reason = problem["msg"].removeprefix("Value error, ").rstrip(".")
        given = "" if isinstance(problem["input"], dict) else f" (got {problem['input']!r:.60})"
        raise HarnessError(f"{source}: {key + ': ' if key else ''}{reason}{given}.")
