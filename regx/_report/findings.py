"""What a report says, and the verdict that follows from it."""

from typing import Literal, NamedTuple

from regx._pickling import stored

Severity = Literal["problem", "warning", "note", "good"]
SEVERITIES: tuple[Severity, ...] = ("problem", "warning", "note", "good")


@stored
class Finding(NamedTuple):
    """One thing that a report has to say about a model.

    Attributes
    ----------
    severity : {"problem", "warning", "note", "good"}
        A problem or a warning is an alarm.
    topic : str
        What it is about, such as "prediction" or "collinearity". Programs should test this, and not
        the wording.
    section : str
        The section of the report that has the details.
    title : str
        The finding in one sentence.
    evidence : str
        The figures behind it.
    next_step : str
        What to do about it.

    Examples
    --------
    >>> worst = regx.report(regx.fit("y ~ x1 + x3", regx.example("hospital"))).findings[0]
    >>> worst.severity, worst.section
    ('warning', 'assumptions')
    """

    severity: Severity
    topic: str
    section: str
    title: str
    evidence: str
    next_step: str


def verdict_of(findings: tuple[Finding, ...]) -> str:
    problems, warnings = (sum(f.severity == kind for f in findings) for kind in SEVERITIES[:2])
    counts = ((problems, "problem"), (warnings, "warning"))
    tally = " and ".join(f"{count} {noun}{'s' * (count > 1)}" for count, noun in counts if count)
    if problems:
        return f"Do not trust this model as it is: {tally}."
    if warnings:
        return f"Use this model with care: {tally}."
    if any(f.topic == "prediction" and f.severity == "note" for f in findings):
        return "This model is good as far as it goes: it raised no alarm, but predicts weakly."
    return "This model is good: no check raised an alarm."
