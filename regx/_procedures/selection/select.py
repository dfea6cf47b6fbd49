"""`select`: checks its options, and runs the search on a batch of one."""

import math
from dataclasses import replace
from itertools import accumulate, pairwise, starmap
from numbers import Real
from typing import Any, Literal, get_args

from regx._backend import Array, Ops
from regx._backend.options import choose, listing, nearest, share, whole, within_memory
from regx._display import progress_bar
from regx._learning.data import Data, data_of
from regx._learning.procedure import Procedure, base_of, blanked, onward_of, start_after, with_base
from regx._learning.sets import Sets
from regx._linalg.root import Root
from regx._model.fit import Fit
from regx._model.labels import Labels, Term
from regx._model.result import Status, blank, flag
from regx._procedures.selection import exhaustive
from regx._procedures.selection.criteria import CRITERIA
from regx._procedures.selection.exhaustive.nodes import Ranking
from regx._procedures.selection.rule import Rule, Search, TermCoding
from regx._procedures.selection.selection import Selection
from regx._procedures.selection.steps import Select, outcome, root_to_rank, search
from regx._procedures.selection.stop import Stop

Method = Literal["stepwise", "forward", "backward", "exhaustive"]
CriterionName = Literal["aic", "aicc", "bic", "cp", "r2_adj", "press", "p_value"]
# Subsets of up to this size are listed however few the rows are.
_ANY_SIZE = 32
# The search keeps this many subsets of each size at most: more would leave its bound little to cut.
_MOST_BEST = 1000
# Subsets times rows. PRESS has no bound that cuts much, and this takes under a minute.
_MOST_PRESS_CELLS = 2e9


def select(
    model: Fit | Procedure,
    method: Method = "stepwise",
    *,
    criterion: CriterionName | None = "aic",
    keep: Any = (),
    max_terms: int | None = None,
    n_best: int = 1,
    p_enter: float = 0.05,
    p_leave: float = 0.10,
    time_limit: float = 60.0,
    progress: bool | None = None,
) -> Selection:
    """Choose among a fit's terms. A factor moves whole, and an interaction needs its main effects.

    The result's own figures are optimistic, since the same rows chose its terms. `validate` repeats
    the selection in each resample, and gives honest ones.

    Parameters
    ----------
    model : Fit or BoxCox
        The model with every candidate.
    method : {"stepwise", "forward", "backward", "exhaustive"}, default "stepwise"
        Make the best addition or removal until none helps; only add; only remove, from the full
        model; or find the best subsets of every size.
    criterion : {"aic", "aicc", "bic", "cp", "r2_adj", "press", "p_value", None}, default "aic"
        With p the rank, AIC is n ln(RSS/n) + 2p, and BIC is n ln(RSS/n) + p ln n. AICc adds
        2k(k + 1)/(n − k − 1) to AIC, with k = p + 1. Cp is RSS/s² + 2p − n, with the full model's
        s². PRESS is exact leave-one-out. "p_value" steps by partial F tests, and is not for
        "exhaustive". With None, models are ranked by RSS, and forward and backward walk the whole
        path; it is not for "stepwise".
    keep : str, int, sequence of them or mask, optional
        The names or positions of terms that stay in, with their main effects.
    max_terms : int, optional
        The most terms in the model, counting those kept.
    n_best : int, default 1
        For "exhaustive", how many subsets of each size to find, up to 1,000.
    p_enter, p_leave : float, default 0.05 and 0.10
        For "p_value", the levels at which a term enters and leaves.
    time_limit : float, default 60
        For "exhaustive", in seconds. If they do not prove the subsets best, `proven` is False.
    progress : bool, optional
        Forces an exhaustive search's progress bar on or off.

    Returns
    -------
    Selection

    References
    ----------
    Miller (2002), *Subset Selection in Regression*, second edition.

    Examples
    --------
    >>> regx.select(regx.fit("y ~ .", regx.example("hospital")), criterion="bic").terms
    ('x2', 'x3', 'x5')
    """
    fit = start_after(model, "select", needs_all=("columns",)).fit
    if criterion == "press":
        fit._in_memory()
    model = _with_spare_columns(model)
    fit = onward_of(model).fit
    rule = _rule(fit._labels, method, criterion, keep, max_terms)
    rule = _with_options(rule, n_best, p_enter, p_leave, time_limit)
    if method == "exhaustive":  # A larger subset would fit every row.
        rule = replace(rule, most=min(rule.most, len(rule.keep) + max(fit._length, _ANY_SIZE)))
    _check_size(fit, rule)

    ops, data = fit._ops, data_of(fit)
    if method == "exhaustive":
        rankings = _ranked(ops, data, rule, progress)
        values = ops.run(_best_subsets, model.status, data, *rankings, rule=rule)
    else:
        values = ops.run(_stepped, model.status, data, rule=rule)
    if not ops.is_traced() and int(values["status"]):
        raise ValueError(_why_refused(fit, rule))
    return Selection(inner=model, is_frozen=False, _rule=rule, **values)


def _with_spare_columns(model: Fit | Procedure) -> Fit | Procedure:
    """So that each term has the columns of every coding that it can take. See `Term.codings`."""
    base = base_of(model)
    if base._source is None or (found := base._source.widened(base._labels)) is None:
        return model
    source, labels = found
    return with_base(model, base._recoded(labels, source))


def _rule(labels: Labels, method: Any, criterion: Any, keep: Any, max_terms: Any) -> Rule:
    method, terms = choose("method", method, get_args(Method)), labels.terms
    if criterion is not None:
        choose("criterion", criterion, get_args(CriterionName))
    if (method, criterion) in (("stepwise", None), ("exhaustive", "p_value")):
        raise ValueError(
            f"the method {method!r} cannot use the criterion {criterion!r}; it needs one of "
            + listing(map(repr, CRITERIA))
        )
    if len(labels.names) == labels.intercept:
        raise ValueError("the fit has no terms to select from")
    kept = _kept(terms, keep)
    most = len(terms) if max_terms is None else whole("max_terms", max_terms, 0)
    if most < len(kept):
        raise ValueError(
            f"max_terms is {most}, but keep and its main effects are {len(kept)} terms already"
        )
    ends = accumulate((len(term.columns) for term in terms), initial=0)
    columns = tuple(map(tuple, starmap(range, pairwise(ends))))
    needs = tuple(term.needs for term in terms)
    codings = tuple(
        TermCoding(place, tuple(column - labels.intercept for column in own), rivals)
        for place, term in enumerate(terms)
        for own, rivals in term.codings
    )
    most = min(most, len(terms))
    return Rule(method, criterion, columns, needs, kept, most, labels.intercept, codings=codings)


def _kept(terms: tuple[Term, ...], keep: Any) -> tuple[int, ...]:
    """The positions of the terms to keep, with the lower terms that they need."""
    keep = keep.tolist() if hasattr(keep, "tolist") else keep
    items = [keep] if isinstance(keep, str | int) else list(() if keep is None else keep)
    if len(items) == len(terms) and all(isinstance(item, bool) for item in items):
        items = [place for place, item in enumerate(items) if item]
    names, kept = [term.name for term in terms], set[int]()
    for item in items:
        if isinstance(item, str):
            if (name := item if item in names else item.replace("`", "")) not in names:
                raise ValueError(
                    f"keep has {item!r}, which is not a term; the terms are {listing(names)}"
                    + nearest(item, names)
                )
            item = names.index(name)
        elif whole("a position in keep", item, 0) >= len(terms):
            raise ValueError(f"keep has {item}, but positions run from 0 to {len(terms) - 1}")
        kept |= {int(item), *terms[item].needs}
    return tuple(sorted(kept))


def _with_options(rule: Rule, n_best: Any, enter: Any, leave: Any, time_limit: Any) -> Rule:
    if whole("n_best", n_best, 1) > _MOST_BEST:
        raise ValueError(f"n_best is {n_best:,}; the limit is {_MOST_BEST:,}")
    if n_best > 1 and rule.method != "exhaustive":
        raise ValueError(f"n_best is {n_best}, but only the method 'exhaustive' ranks subsets")
    enter, leave = share("p_enter", enter), share("p_leave", leave)
    if enter > leave and rule.method == "stepwise":
        raise ValueError(
            f"p_enter is {enter} and p_leave is {leave}, so a term could enter and leave for ever; "
            "p_enter must not be the larger"
        )
    if not (isinstance(time_limit, Real) and float(time_limit) > 0):
        raise ValueError(f"time_limit is {time_limit!r}; it must be a positive number of seconds")
    return replace(rule, n_best=int(n_best), enter=enter, leave=leave, time_limit=float(time_limit))


def _check_size(fit: Fit, rule: Rule) -> None:
    ops, (rows, columns) = fit._ops, fit._factor.design.columns.shape
    cells = Select(rule).cells(rows, columns + 1)
    if rule.method == "exhaustive":
        cells += (rule.most + 1) * rule.n_best * rule.terms
        if rule.criterion == "press":
            subsets = exhaustive.count_subsets(rule)
            if subsets * rows > _MOST_PRESS_CELLS:
                raise ValueError(
                    f"PRESS cannot be bounded as RSS can, so each of about {subsets:.2g} subsets "
                    f"would be scored on {rows:,} rows; the limit is {_MOST_PRESS_CELLS:.0e} in "
                    'all. Lower max_terms, or use "stepwise" or another criterion'
                )
    within_memory("this selection", cells * ops.bits // 8, ops.memory())


def _why_refused(fit: Fit, rule: Rule) -> str:
    size = f"rank {int(fit.rank)} on {int(fit.n):,} rows"
    if rule.criterion == "cp":
        return (
            f"Cp needs the full model's s², but that model leaves no residual ({size}): "
            "use another criterion, or fewer candidates"
        )
    if rule.method == "backward":
        return (
            "backward selection starts from the full model, which fits every row exactly "
            f'({size}): use "forward" or "stepwise"'
        )
    return (
        "there is no model to select: with the intercept and keep alone, every row is fitted "
        f"exactly, or the criterion is undefined ({int(fit.n):,} rows)"
    )


def _stepped(ops: Ops, status: Array, data: Data, *, rule: Rule) -> dict[str, Any]:
    sets = data.sets(ops)
    return _fields(sets, status, search(sets, rule), rule)


def _ranked(ops: Ops, data: Data, rule: Rule, progress: bool | None) -> tuple[Ranking, Ranking]:
    """By the criterion, and by RSS. It runs outside any compiled program, to show its progress."""
    seconds = None if math.isinf(rule.time_limit) else math.ceil(rule.time_limit)
    with progress_bar("Searching, to the time limit", seconds, ops, progress) as tick:
        ranking = exhaustive.rank_subsets(ops, *ops.run(_root_to_rank, data, rule=rule), rule, tick)
        if rule.criterion != "press":
            return ranking, ranking
        rule = replace(rule, criterion=None, n_best=1)
        return ranking, exhaustive.rank_subsets(ops, *ops.run(_root_to_rank, data, rule=rule), rule)


def _root_to_rank(ops: Ops, data: Data, *, rule: Rule) -> tuple[Root, Array | None]:
    return root_to_rank(data.sets(ops), rule)


def _best_subsets(
    ops: Ops, status: Array, data: Data, ranking: Ranking, by_rss: Ranking, *, rule: Rule
) -> dict[str, Any]:
    xp, sets = ops.xp, data.sets(ops)
    found = exhaustive.as_search(ops, sets.root(), ranking, rule=rule)
    values = _fields(sets, status, found, rule)
    unit = sets.root().scale[0, -1] ** 2 + blank(ops, values["status"])
    least = by_rss.values[0, :, 0] if rule.criterion == "press" else found.rss[0, :-1]
    for name, array in (("subset_values", ranking.values[0, ...]), ("rss_by_size", least)):
        values[name] = xp.where(xp.isfinite(array), array * unit, xp.nan)
    return values | {"subsets": ranking.subsets[0, ...]}


def _fields(sets: Sets, status: Array, found: Search, rule: Rule) -> dict[str, Any]:
    ops = sets.ops
    refused = (found.stop[0] == Stop.REFUSED.value) & (status == 0)
    status = status | flag(ops, Status.NO_RESIDUAL, refused)
    selected, predictor = outcome(sets, found, rule)
    return {
        "status": status,
        "selected": selected[0, :] & (status == 0),
        "_predictor": blanked(ops, status, predictor),
        "_root": sets.root(),
        "_search": found._replace(rss=found.rss + blank(ops, status)),
        **dict.fromkeys(("subsets", "subset_values", "rss_by_size")),
    }
