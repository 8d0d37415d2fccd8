"""Settings and stored records: pydantic models that refuse unknown keys and fail in one line."""

from collections import Counter
from collections.abc import Mapping
from typing import Any, Self, get_args

from pydantic import BaseModel, ConfigDict, ValidationError, ValidationInfo, field_validator

from harness.common.errors import HarnessError, unknown


class Model(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    def stored(self, **selection: Any) -> dict[str, Any]:
        """The fields that were given. A digest of these stays the same when a later version adds one."""
        return self.model_dump(exclude_unset=True, **selection)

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
        if problem["type"] in ("list_type", "tuple_type"):
            reason = "Input should be a list in square brackets"
        given = "" if isinstance(problem["input"], dict) else f" (got {problem['input']!r:.60})"
        raise HarnessError(f"{source}: {key + ': ' if key else ''}{reason}{given}.")


class Typed(Model):
    """What people type. A choice may be in any letter case, `none` is None, and `true` is never 1."""

    @field_validator("*", mode="before")
    @classmethod
    def _as_meant(cls, value: Any, info: ValidationInfo) -> Any:
        allowed = _parts(cls.model_fields[str(info.field_name)].annotation)
        if isinstance(value, str) and str not in allowed and value not in allowed:
            word = value.strip().lower()
            if word in ("none", "null") and type(None) in allowed:
                return None
            return word if word in allowed else value
        has_bool = any(isinstance(each, bool) for each in (value if isinstance(value, list | tuple) else [value]))
        if has_bool and bool not in allowed and (int in allowed or float in allowed):
            raise ValueError(f"Input should be a valid {'number' if float in allowed else 'integer'}")
        return value


def _parts(annotation: Any) -> list[Any]:
    """The types and literal values that an annotation is made of."""
    return [part for each in get_args(annotation) for part in _parts(each)] or [annotation]


def normal_keys(table: Mapping[str, Any], source: object = "The settings") -> dict[str, Any]:
    """Keys may be typed like options: in any letter case, and with dashes."""
    keys = [str(key).lower().replace("-", "_") for key in table]
    if repeated := [key for key, count in Counter(keys).items() if count > 1]:
        raise HarnessError(f"{source}: {repeated[0]!r:.60} is set twice, spelt in two ways. Keep one.")
    return dict(zip(keys, table.values(), strict=True))
