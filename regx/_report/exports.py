"""A report as text, as plain fields, and as a table of its rows."""

import re
import textwrap
from typing import Any, TextIO

from regx._display import Table, plain, to_frame, to_json_value, to_text
from regx._learning.procedure import base_of
from regx._model.result import Result
from regx._report.evidence import STEP_FIELDS, Evidence
from regx._report.findings import Finding
from regx._report.sections import Section, shares_of_choices
from regx._validation.validation import Validation

_PARTS = (
    *("fit", "bootstrap", "validation", "scramble", "external", "unusual", "assumptions"),
    *("robust", "collinearity", "selection", "bias_variance", "boxcox", "ridge"),
)
_WIDTH, _SEVERITY_WIDTH, _NAME_WIDTH = 88, 9, 11
# These grow with the rows. The table of rows holds them instead.
_LONG = {
    "fit": {"rows", "fitted", "residuals"},
    "bootstrap": {"draws"},
    "validation": {"mse_by_resample", "mse_by_row", "predicted_by_row"},
    "unusual": {"outlier", "high_leverage", "influential"},
}


def summary(title: str, verdict: str, findings: tuple[Finding, ...]) -> str:
    blocks = [_wrapped(f"Report on {title}"), verdict]
    for finding in findings:
        lines = finding.title, finding.evidence, f"Next: {finding.next_step}"
        labels = finding.severity.upper(), "", ""
        blocks.append(
            "\n".join(map(_wrapped, lines, (f"{label:{_SEVERITY_WIDTH}}" for label in labels)))
        )
    return "\n\n".join(blocks)


def text(opening: str, sections: list[Section], recipe: dict[str, Any]) -> str:
    blocks = [opening]
    for section in sections:
        blocks += [_heading(section.heading), *map(_wrapped, section.remarks)]
        blocks += map(to_text, section.parts)
    lines = (_wrapped(value, f"{name:{_NAME_WIDTH}}") for name, value in spelled(recipe).items())
    return "\n\n".join([*blocks, _heading("To reproduce"), "\n".join(lines)])


def spelled(recipe: dict[str, Any]) -> dict[str, str]:
    """The recipe's entries that say something, in words."""
    versions = ", ".join(f"{name} {version}" for name, version in recipe["versions"].items())
    return {
        name: "given" if value is True else str(value)
        for name, value in (recipe | {"versions": versions}).items()
        if value is not None and value is not False
    }


def _heading(name: str) -> str:
    return f"{name}\n{'=' * len(name)}"


def _wrapped(words: str, label: str = "") -> str:
    return textwrap.fill(
        plain(words), _WIDTH, initial_indent=label, subsequent_indent=" " * len(label)
    )


def fields(found: Evidence) -> dict[str, Any]:
    parts = {name: _fields(getattr(found, name), _LONG.get(name)) for name in _PARTS}
    if found.bootstrap is not None:
        parts["bootstrap"]["conf_int"] = to_json_value(found.bootstrap.conf_int())
    for name, step in found.steps.items():
        if name not in STEP_FIELDS:
            shares = to_json_value(shares_of_choices(found, step))
            parts[name] = step.to_dict() | {"shares_of_resamples": shares}
    return parts | {"missing": dict(found.missing)}


def _fields(result: Result | None, long: set[str] | None) -> Any:
    if result is None or long is None:
        return result and result.to_dict()
    names = [name for name in (*result._FIELDS, "notes") if name not in long]
    values = to_json_value({name: getattr(result, name) for name in names})
    if isinstance(result, Validation):
        values |= {"frozen": _fields(result.frozen, long), "choices": _fields(result.choices, None)}
    return values


def by_row(found: Evidence) -> Any:
    model, base = found.model, base_of(found.model)
    observed = base._with_offset(base._factor.response.values)
    columns = {"observed": observed, "fitted": model.fitted, "residual": model.residuals}
    if found.validation is not None:
        columns["held_out"] = found.validation.predicted_by_row
    if (flags := found.unusual) is not None:
        columns |= {name: getattr(flags.influence, name) for name in flags.influence._MEASURES}
        columns |= {name: getattr(flags, name) for name in flags._FIELDS[1:4]}
    return to_frame(Table("row", base._labels.of_rows(len(observed)), columns))


def write_csv(frame: Any, file: TextIO) -> None:
    """The rows' labels are the only text in it that comes from the user."""
    if frame.index.dtype.kind not in "biufM":
        frame = frame.set_axis([_inert(label) for label in frame.index])
    frame.to_csv(file, index_label="row", lineterminator="\n")


def _inert(label: Any) -> Any:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    if isinstance(label, int | float):
        return label
    words = plain(label)
    # One that splits at semicolons would start a cell after each.
    return re.sub(r"(^|;)(?=[\s\"]*[=+\-@])", r"\1'", words)
