"""A batch of nodes on the host, which have decided the same terms."""

from typing import Any, NamedTuple

import numpy as np

from regx._backend import Ops
from regx._procedures.selection.exhaustive.ledger import Ledger
from regx._procedures.selection.exhaustive.nodes import Nodes, take_in, value_of, with_exact_press

BATCH_CELLS = 1 << 19


class Branch(NamedTuple):
    vectors: Any  # These three are the fields of `Nodes`.
    rank: Any
    leverage: Any
    member: Any
    masks: Any  # (N, terms) those taken in

    def some(self, which: Any) -> "Branch":
        return Branch(*(a if a is None else a[which] for a in self))

    def joined(self, other: "Branch") -> "Branch":
        pairs = zip(self, other, strict=True)
        return Branch(*(a if a is None else np.concatenate([a, b]) for a, b in pairs))

    def taking_in(self, ops: Ops, width: int) -> "Branch":
        return Branch(*take_in(ops, Nodes(*self[:3]), width), *self[3:])

    def offer_to(self, ops: Ops, ledger: Ledger) -> None:
        def subset_at(places: Any) -> tuple[Any, Any]:
            return self.member[places], self.masks[places]

        values = value_of(ops, Nodes(*self[:3]))
        values = with_exact_press(ops, ledger.problem, ledger.rule, values, subset_at)
        ledger.offer(self.member, self.rank, values, self.masks)
