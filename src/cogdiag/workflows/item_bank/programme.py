"""Forms that meet a blueprint, by integer programming; and why there are none."""

from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, milp

from cogdiag import progress
from cogdiag.arrays import Flags, Floats
from cogdiag.errors import InputError, LimitError
from cogdiag.threads import stop_if_cancelled
from cogdiag.workflows.item_bank.blueprint import Blueprint

_MOST_SECONDS = 20
_GAP = 0.03  # the costs are only a guide
_INFEASIBLE = 2


def cheapest_forms(blueprint: Blueprint, costs: Floats) -> Flags | None:
    """Forms x items, like `costs`: equally long forms of the lowest cost, if there are any."""
    stop_if_cancelled()
    n_forms, n_items = costs.shape
    each_form = sparse.kron(sparse.eye_array(n_forms), sparse.csr_array(blueprint.counted.T))
    constraints = [LinearConstraint(each_form, *np.tile(blueprint.limits.T, n_forms))]
    if n_forms > 1:
        uses = np.ones(n_items)
        uses[list(blueprint.common)] = n_forms
        differences = sparse.kron(np.diff(np.eye(n_forms), axis=0), np.ones((1, n_items)))
        constraints += [
            LinearConstraint(sparse.hstack([sparse.eye_array(n_items)] * n_forms), 0, uses),
            LinearConstraint(differences, 0, 0),
        ]
    solution = milp(
        costs.ravel(),
        constraints=constraints,
        integrality=np.ones(costs.size),
        bounds=Bounds(0, 1),
        # Presolving compares all pairs of items, and takes longer than the rest.
        options={"time_limit": _MOST_SECONDS, "mip_rel_gap": _GAP, "presolve": False},
    )
    if solution.x is not None:
        return solution.x.reshape(costs.shape) > 0.5
    if solution.status == _INFEASIBLE:
        return None
    raise LimitError(
        f"In {_MOST_SECONDS} seconds the solver found neither a form that meets the constraints "
        "nor proof that none does. Loosen them, or ask for fewer forms."
    )


def require_forms(blueprint: Blueprint, costs: Floats) -> Flags:
    """The same, or else an error that names constraints in conflict, none of them needlessly."""
    if (forms := cheapest_forms(blueprint, costs)) is not None:
        return forms
    nothing = np.zeros_like(costs)
    if cheapest_forms(blueprint, nothing[:1]) is None:
        nothing = nothing[:1]
    conflict = list(blueprint.constraints)
    with progress.task("Finding the constraints in conflict", len(conflict)) as advance:
        for constraint in reversed(blueprint.constraints):
            others = [each for each in conflict if each is not constraint]
            if cheapest_forms(replace(blueprint, constraints=tuple(others)), nothing) is None:
                conflict = others
            advance(1)
    names = [each.name for each in conflict]
    if len(nothing) > 1:
        names.append(f"{len(nothing)} forms that share no items but those to include")
    if len(names) == 1:
        raise InputError(f"No test can have {names[0]}.")
    raise InputError(
        "No test meets all of these constraints, so loosen one of them:\n- " + "\n- ".join(names)
    )
