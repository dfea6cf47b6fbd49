"""The names that options take. The report and the commands share them, so nothing is imported."""

from typing import Literal

RulesName = Literal["textbook", "minitab", "qsar"]
MeasureName = Literal["aic", "aicc", "bic", "cp", "r2_adj", "press", "rss"]
