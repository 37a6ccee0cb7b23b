"""How often the default search ends within 0.1 of the best of 200 independent starts."""

from itertools import product

import pandas as pd
from measuring import show
from simulated import SIX_MODELS, data_set

import cogdiag as cd


def run(peer):
    rows = []
    for seed, (n, k, j, _) in enumerate(
        product([100, 200, 500, 1000, 5000], [3, 5], [15, 30], range(2))
    ):
        for model in SIX_MODELS:
            responses, q = data_set(n, j, k, model, seed=5000 + seed)
            default = cd.fit(responses, q, model).loglik
            many = cd.fit(responses, q, model, starts=200, seed=1).loglik
            row = {
                "N": n,
                "within 0.1": default > many - 0.1,
                "over 0.1 higher": default > many + 0.1,
            }
            if model == "gdina":
                nested = max(cd.fit(responses, q, other).loglik for other in SIX_MODELS[1:])
                row["G-DINA below a nested model"] = float(default < nested - 1e-3)
            rows.append(row)
    table = pd.DataFrame(rows)
    shares = pd.concat([table, table.assign(N="all")]).groupby("N", sort=False).mean()
    show(
        f"The default search against 200 starts ({len(table)} simulated data sets)",
        shares.reset_index(),
    )
