"""The name that each class has in a pickle, and where the class is now.

A tag is for good: when a class moves or is renamed, change only its place. The places are text, so
that a pickle loads only the parts of regx that it needs.
"""

_BY_MODULE = {
    "_backend.dask_blocks": {"Blocks": "unpack_blocks", "BlockSteps": "unpack_steps"},
    "_backend.record": {"OnJax": "to_jax"},
    "_linalg.factor": ["Design", "Response", "Factor"],
    "_linalg.rank": ["Span"],
    "_linalg.root": ["Root"],
    "_model.fit": ["Fit"],
    "_model.labels": ["Labels", "Rows", "Term", "Coding"],
    "_model.prediction": ["Interval"],
    "_model.result": ["Status"],
    "_resampling.groups": ["Groups"],
    "_resampling.schemes": [
        *("Bootstrap", "PoissonBootstrap", "EvaluationSet", "LeaveOneOut", "KFold"),
    ],
    "_resampling.splits": ["Splits"],
    "_resampling.splitter": ["Splitter"],
    "_learning.fitted": ["Choice", "ModelPath", "Step"],
    "_learning.least_squares": ["LeastSquares"],
    "_learning.linear": ["Linear", "Dependence"],
    "_learning.pipeline": ["Pipeline"],
    "_learning.protocols": ["TrainingRows"],
    "_learning.transformation": ["BackTransformed"],
    "_learning.tuned": ["Tuned", "AtPlace"],
    "_diagnostics.assumptions": ["Assumptions"],
    "_diagnostics.collinearity": ["Collinearity"],
    "_diagnostics.influence": ["Influence"],
    "_diagnostics.normality": ["QQ"],
    "_diagnostics.unusual": ["Unusual"],
    "_diagnostics.verdicts": ["Check", "OutlierCheck"],
    "_inference.anova": ["Anova"],
    "_inference.errors": {"KindOfErrors": "Errors"},
    "_inference.estimates": ["Estimates"],
    "_inference.hypothesis": ["Hypothesis"],
    "_inference.lack_of_fit": ["LackOfFit"],
    "_inference.means": ["Means", "Pairs"],
    "_inference.robust": ["Robust"],
    "_procedures.boxcox.result": ["BoxCox"],
    "_procedures.boxcox.steps": ["BestPower"],
    "_procedures.learned.estimator": ["Estimators", "OfEstimator"],
    "_procedures.learned.learn": ["InGroups"],
    "_procedures.learned.result": ["Learned"],
    "_procedures.resistant.resistant": ["Resistant"],
    "_procedures.ridge.ridge": ["Ridge"],
    "_procedures.selection.compare": ["Comparison"],
    "_procedures.selection.path": ["Path"],
    "_procedures.selection.rule": ["Rule", "Search", "TermCoding"],
    "_procedures.selection.selection": ["Selection"],
    "_procedures.selection.side_by_side": ["Coefficients"],
    "_validation.bias_variance": ["BiasVariance"],
    "_validation.coef_draws": ["BootstrapCoef", "Jackknife"],
    "_validation.choices": ["Choices", "PathSums"],
    "_validation.external": ["External"],
    "_validation.scramble": ["Scramble"],
    "_validation.validation": ["Validation"],
    "_tables.recipe": ["Recipe"],
    "_tables.source": ["TableSource"],
    "_tables.terms": ["Variable"],
    "_tables.values": {"LearnedVariable": "Learned"},
    "_dask.fit": ["BlockFit", "Elsewhere"],
    "_dask.influence": ["BlockInfluence", "BlockUnusual"],
    "_dask.validation": ["BlockValidation"],
    "_report.evidence": ["Evidence"],
    "_report.findings": ["Finding"],
    "_report.report": ["Report"],
    "_storage.released.recipe": ["ReleasedRecipe"],
}

#: For each tag, the class or function that takes its fields, as "module:name".
PLACES = {
    tag: f"regx.{module}:{tags[tag] if isinstance(tags, dict) else tag}"
    for module, tags in _BY_MODULE.items()
    for tag in tags
}
_TAGS = {place: tag for tag, place in PLACES.items()}


def tag_of(cls: type) -> str | None:
    return _TAGS.get(f"{cls.__module__}:{cls.__qualname__}")
