"""Three classifiers in very small samples, after Paulsen (2019), beside cogdiag's default."""

from itertools import product

import numpy as np
from sklearn.neural_network import MLPClassifier

import cogdiag as cd


def network(responses, q, seed):
    """Learn each profile from its ideal responses, and classify the real ones."""
    profiles = np.array(list(product([0, 1], repeat=q.shape[1])))
    ideal = (profiles[:, None] >= q.to_numpy()).all(axis=2)
    net = MLPClassifier((20,), alpha=0.01, solver="lbfgs", max_iter=1000, random_state=seed)
    return net.fit(ideal, profiles).predict_proba(responses.to_numpy())


DESIGN = {
    "name": "Classification in very small samples",
    "replications": 100,
    "fixed": {
        "items": 20,
        "attributes": 4,
        "model": "dina",
        "guess": [0.05, 0.35],
        "slip": [0.05, 0.35],
        "measures": ["calibration"],
    },
    "factors": {
        "n": [25, 50, 150, 1000],
        "q_errors": [0, 0.1],
        "classifier": {
            "DINA": {},
            "nonparametric": {"estimator": "conjunctive"},
            "network": {"estimator": network},
            "default": {"fit_model": "gdina", "plug_in": False},
            "default with DINA": {"plug_in": False},
        },
    },
}

if __name__ == "__main__":
    study = cd.run_study(DESIGN, "paulsen")
    cd.write_study_report(study, "paulsen/report.html")
    for measure in ("profile_accuracy", "calibration_attribute_excess"):
        table = study.summary.pivot_table(measure, ["q_errors", "classifier"], "n", sort=False)
        print(measure, table.round(3), sep="\n")
