"""`cogdiag plan`"""

from pathlib import Path
from typing import Annotated

import typer

import cogdiag as cd
from cogdiag.cli.options import THREADS_HELP, AsJson, Seed, model_choice, panel
from cogdiag.cli.reading import QReading
from cogdiag.cli.terminal import show
from cogdiag.cli.true_values import TrueValueOptions, read_value
from cogdiag.errors import InputError

_PICTURES = (".png", ".svg", ".pdf")
_detect = panel("An effect to detect: one number, or ATTRIBUTE=NUMBER pairs")


def plan(
    q: Annotated[Path | None, typer.Argument(help="The Q-matrix; by default the pilot's.")] = None,
    *,
    model: Annotated[
        str | None,
        typer.Option(
            help="The item model, as in `cogdiag fit`; by default the pilot's, or else gdina."
        ),
    ] = None,
    accuracy: Annotated[
        float | None,
        typer.Option(
            help="Target: the share of respondents whose whole profile is right, such as 0.8."
        ),
    ] = None,
    rmse: Annotated[
        float | None,
        typer.Option(
            help="Target: the RMSE of the item probabilities; 0.05 if no target is given."
        ),
    ] = None,
    growth: Annotated[
        str | None, _detect("The change in the share of masters between occasions, such as 0.1.")
    ] = None,
    growth_difference: Annotated[
        str | None, _detect("Or the difference in that between two equal arms.")
    ] = None,
    odds_ratio: Annotated[
        str | None, _detect("Or an odds ratio: on mastery, or with --occasions on gain.")
    ] = None,
    predictor: Annotated[
        str | None,
        _detect("Whose odds ratio: covariate (per SD; the default) or treatment (two equal arms)."),
    ] = None,
    power: Annotated[
        float | None, _detect("The power of each attribute's test; by default 0.8.")
    ] = None,
    pilot: Annotated[Path | None, typer.Option(help="A saved calibration to take as true.")] = None,
    estimator: Annotated[
        str,
        typer.Option(
            help="monotone or unconstrained maximum likelihood; auto for --prior auto; "
            "bayes for posterior means; or the nonparametric conjunctive, disjunctive or general."
        ),
    ] = "monotone",
    plug_in: Annotated[
        bool,
        typer.Option("--plug-in", help="Plan for classifications that take the estimates as true."),
    ] = False,
    method: Annotated[str, typer.Option(help="Classify by eap or map.")] = "eap",
    max_n: Annotated[int, typer.Option(help="The largest sample to try.")] = 25_600,
    reps: Annotated[
        int | None,
        typer.Option(help="Replications on each side of the answer; by default 8 to 300."),
    ] = None,
    seed: Seed = 0,
    threads: Annotated[int | None, typer.Option(help=THREADS_HELP)] = None,
    plot: Annotated[Path | None, typer.Option(help="Save the curve as PNG, SVG or PDF.")] = None,
    as_json: AsJson = False,
    reading: QReading,
    true_values: TrueValueOptions,
) -> None:
    """Find how many respondents a test needs, or a study that is to detect an effect."""
    from cogdiag.data import refuse_overwrite, replacing

    if plot and plot.suffix.lower() not in _PICTURES:
        raise InputError(f"--plot takes a file that ends in {', '.join(_PICTURES)}; not {plot}.")
    refuse_overwrite([plot], [q, pilot])
    qmatrix = reading.qmatrix(q) if q else cd.load(pilot).model.q if pilot else None
    result = cd.plan(
        qmatrix,
        model_choice(model, qmatrix) if model and qmatrix else None,
        accuracy=accuracy,
        rmse=rmse,
        growth=read_value(growth, "growth"),
        growth_difference=read_value(growth_difference, "growth-difference"),
        odds_ratio=read_value(odds_ratio, "odds-ratio"),
        predictor=predictor,
        power=power,
        pilot=pilot,
        hierarchy=true_values.prerequisites,
        estimator=estimator.lower(),
        plug_in=plug_in,
        method=method.lower(),
        max_n=max_n,
        reps=reps,
        seed=seed,
        threads=threads,
        true_values=true_values.values,
    )
    show(result, as_json)
    if plot:
        from cogdiag.reporting.canvas import save_picture
        from cogdiag.reporting.plots.plan import plan_figure

        with replacing(plot) as temporary:
            save_picture(lambda: plan_figure(result), temporary)
