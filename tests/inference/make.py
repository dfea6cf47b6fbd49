"""Write unbalanced.csv, a made-up table. `Rscript from_r.R` then writes R's values for it."""

from pathlib import Path

import numpy as np
import pandas as pd

rng, rows = np.random.default_rng(17), 90
a = rng.choice(["low", "mid", "top"], rows, p=[0.2, 0.3, 0.5])
b = rng.choice(list("pqrs"), rows, p=[0.4, 0.2, 0.2, 0.2])
firm = rng.choice(12, rows, p=np.arange(2, 14) / 90)
x, z = rng.normal(size=rows).cumsum() / 3, rng.lognormal(size=rows)
y = x + (a == "top") * (1 + x / 2) + (b == "q") + rng.normal(size=12)[firm] + rng.normal(size=rows)
columns = {"y": y, "a": a, "b": b, "x": x, "z": z, "w": rng.uniform(0.3, 4, rows), "firm": firm}
columns |= {"flag": rng.integers(2, size=rows), "dose": rng.integers(5, size=rows)}
columns["spoiled"] = y + 12 * (np.arange(rows) % 9 == 0)
pd.DataFrame(columns).round(3).to_csv(Path(__file__).with_name("unbalanced.csv"), index=False)
