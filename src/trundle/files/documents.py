"""YAML documents checked against a model, with messages that name the key."""

from difflib import get_close_matches
from io import StringIO
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ConfigDict, ValidationError, ValidationInfo, field_validator
from pydantic_core import ErrorDetails
from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.events import AliasEvent, CollectionEndEvent, CollectionStartEvent

from trundle.errors import InputError
from trundle.files.text import read_text

MAX_SIZE_MB = 1
MAX_DEPTH = 20
MAX_VALUES = 200_000
_PROBLEMS_SHOWN = 8

_Model = TypeVar("_Model", bound=BaseModel)


class Document(BaseModel):
    """An immutable model that refuses unknown keys."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)

    @field_validator("*", mode="before")
    @classmethod
    def _true_is_no_number(cls, value: Any, info: ValidationInfo) -> Any:
        if isinstance(value, bool) and cls.model_fields[info.field_name or ""].annotation in (int, float):
            raise ValueError("it should be a number")
        return value


def load_document(path: Path, model: type[_Model], what: str) -> _Model:
    text = read_text(path, what, MAX_SIZE_MB)
    try:
        _check_expanded_size(text)
        content = YAML(typ="safe", pure=True).load(text)
    except MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{path}{line}: {error.problem}. Mend the YAML there; indent with spaces.") from None
    except (YAMLError, ValueError, TypeError) as error:
        raise InputError(f"{path} is not a usable {what}: {error}") from None
    return validate(_without_empty_sections(content, model), model, str(path))


def validate(content: object, model: type[_Model], source: str) -> _Model:
    try:
        return model.model_validate(content)
    except ValidationError as error:
        problems = [_explain(problem, model) for problem in error.errors()[:_PROBLEMS_SHOWN]]
        raise InputError(f"{source}: " + "\n  ".join(problems)) from None


def dump_document(document: BaseModel) -> str:
    yaml, text = YAML(), StringIO()
    yaml.dump(document.model_dump(mode="json"), text)
    return text.getvalue()


def _check_expanded_size(text: str) -> None:
    """Aliases let a small file expand without bound, so count before building anything."""
    count = 0
    size_of_anchor: dict[str, int] = {}
    open_collections: list[tuple[str, int]] = []
    for event in YAML(typ="safe", pure=True).parse(text):
        count += size_of_anchor.get(event.anchor, 1) if isinstance(event, AliasEvent) else 1
        if isinstance(event, CollectionStartEvent):
            open_collections.append((event.anchor, count))
        elif isinstance(event, CollectionEndEvent):
            anchor, count_at_start = open_collections.pop()
            size_of_anchor[anchor] = count - count_at_start
        if len(open_collections) > MAX_DEPTH or count > MAX_VALUES:
            raise ValueError(f"it is over the limit of {MAX_DEPTH} levels or {MAX_VALUES:,} values. Simplify it.")


def _without_empty_sections(content: Any, model: type[BaseModel]) -> Any:
    """A file or a section whose lines are all commented out reads as null, and means the defaults."""
    if not isinstance(content, dict):
        return {} if content is None else content
    sections = {name for name, field in model.model_fields.items() if isinstance(field.default, BaseModel | tuple)}
    return {key: value for key, value in content.items() if value is not None or key not in sections}


def _explain(problem: ErrorDetails, model: type[BaseModel]) -> str:
    key = ".".join(str(part) for part in problem["loc"])
    if problem["type"] == "extra_forbidden":
        known = _keys_of(model)
        names = [part for part in problem["loc"] if isinstance(part, str)]
        section = "".join(f"{name}." for name in names[:-1])
        siblings = [k.removeprefix(section) for k in known if k.rpartition(".")[0] == section.rstrip(".")]
        nearest = [section + name for name in get_close_matches(names[-1], siblings, 1)]
        elsewhere = [k for k in known if k.rpartition(".")[2] == names[-1]]
        if suggestions := elsewhere or nearest or get_close_matches(".".join(names), known, 1):
            return f"unknown key '{key}'. Did you mean '{suggestions[0]}'?"
        return f"unknown key '{key}'. The keys here are: {', '.join(siblings)}."
    if problem["type"] == "missing":
        return f"'{key}' is missing. Add it."
    if problem["type"] == "model_type":
        return f"{repr(key) if key else 'the file'} should hold 'key: value' lines."
    message = problem["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    if isinstance(problem["input"], dict):
        return f"'{key}': {message}." if key else f"{message}."
    return f"'{key}' is {str(problem['input'])[:40]!r}: {message}."


def _keys_of(annotation: Any, prefix: str = "") -> list[str]:
    if not get_args(annotation) and isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return [
            key
            for name, field in annotation.model_fields.items()
            for key in (prefix + name, *_keys_of(field.annotation, f"{prefix}{name}."))
        ]
    return [key for argument in get_args(annotation) for key in _keys_of(argument, prefix)]
