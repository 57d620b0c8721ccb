"""The paper's tables as JSON, Markdown and CSV, and a plot of quality against steps."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch

from tryon.errors import TryOnError
from tryon.evaluation import close_ups, measures
from tryon.evaluation.ablations import DINO_KID, DISTANCE, TOLD_APART, Ablations, Scored, Variant, constant_scales
from tryon.evaluation.standard import StandardMetrics
from tryon.imaging import Array
from tryon.instruction import CATEGORIES
from tryon.io.sheets import csv_table, markdown_table, save_sheets

RESAMPLES = 2000
FEWEST = 10  # cases, for an interval or a metric of whole sets
TOO_FEW = f"With under {FEWEST} cases, an interval, a KID or an FID would mislead, so there is none."
SHEETS = 48  # cases
ScoreTable = dict[str, dict[str, dict[str, Any]]]  # by variant, then by metric


def write(cases: list[Scored], ablations: Ablations, folder: Path) -> ScoreTable:
    """Returns the table of all cases."""
    if not cases:
        raise TryOnError("Evaluation needs a case that the model accepts.")
    groups = {"all": cases} | {name: [case for case in cases if case.category == name] for name in CATEGORIES}
    tables = {name: score_table(group, ablations.standard) for name, group in groups.items() if group}
    model, variants = ablations.model, ablations.variants
    scales = constant_scales(tables["all"])
    best = min(scales, key=lambda name: tables["all"][name][DISTANCE]["mean"])
    about = {"model": model.card.name, "weights": model.backbone.weights, "seeds": ablations.seeds}
    about |= {"best constant scale": scales[best]}
    counts = {name: len(groups[name]) for name in tables}
    each = [{"name": case.name, "category": case.category, "scores": case.scores} for case in cases]
    notes = [TOO_FEW] * (min(counts.values()) < FEWEST)
    record = about | {"notes": notes, "counts": counts, "tables": tables, "cases": each}
    (folder / "cases.csv").write_text(_rows(cases), "utf-8", newline="")
    (folder / "tables.json").write_text(json.dumps(record, indent=1) + "\n")
    (folder / "tables.md").write_text(
        "\n\n".join([*_markdown(about, tables, counts, variants), *notes]) + "\n", "utf-8"
    )
    save_sheets([case.pictures for case in cases[:SHEETS]], folder / "cases", across=2)
    return tables["all"]


def score_table(cases: list[Scored], standard: StandardMetrics) -> ScoreTable:
    """Each mean, and its relative change from the first variant's, with 95% bootstrap intervals over the cases.

    Every variant is resampled alike, so the intervals of the changes are paired.
    """
    scores, count, result = [case.scores for case in cases], len(cases), {}
    picks, names = (
        np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), RESAMPLES) / count,
        [*scores[0]],
    )
    for name in names:
        row: dict[str, dict[str, Any]] = {}
        for metric in scores[0][name]:
            own, first = (np.array([case[variant][metric] for case in scores]) for variant in (name, names[0]))
            row[metric] = {"mean": own.mean(), "change": own.mean() / first.mean() - 1}
            if count >= FEWEST:
                row[metric] |= {"interval": _interval(picks @ own)}
                row[metric] |= {"change interval": _interval((picks @ own) / (picks @ first) - 1)}
        whole = _of_whole_sets(cases, name, standard) if count >= FEWEST else {}
        result[name] = row | {metric: {"mean": value} for metric, value in whole.items()}
    return result


def plot(scores: ScoreTable, variants: list[Variant], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(5.5, 3.6), dpi=150, layout="constrained")
    axes = figure.subplots()
    for start in ("noise", "oano"):
        line = sorted((v for v in variants if v.plotted and v.start == start), key=lambda variant: variant.steps)
        steps, cells = [variant.steps for variant in line], [scores[variant.name][DISTANCE] for variant in line]
        label = line[0].name.partition(", ")[2] or "plain noise"
        axes.plot(steps, [cell["mean"] for cell in cells], "o-", label=label)
        if "interval" in cells[0]:
            axes.fill_between(steps, *np.transpose([cell["interval"] for cell in cells]), alpha=0.12)
    axes.set(xlabel="Steps", ylabel=f"{DISTANCE} (lower is better)", xticks=steps)
    axes.legend()
    figure.savefig(path)


def _of_whole_sets(cases: list[Scored], variant: str, standard: StandardMetrics) -> dict[str, float]:
    sets = {
        net: (torch.stack([c.real[net] for c in cases]), torch.stack([c.features[variant][net] for c in cases]))
        for net in cases[0].real
    }
    whole = {DINO_KID: measures.realism(*sets["dino"])}
    whole |= {TOLD_APART: close_ups.told_apart(*sets["close-ups"])} if "close-ups" in sets else {}
    return whole | (standard.between_sets(*sets["inception"]) if "inception" in sets else {})


def _rows(cases: list[Scored]) -> str:
    metrics = list(next(iter(cases[0].scores.values())))
    rows = [
        [case.name, case.category, seed, variant, *scores.values()]
        for case in cases
        for seed, variants in case.by_seed.items()
        for variant, scores in variants.items()
    ]
    return csv_table(["case", "category", "seed", "variant", *metrics], rows)


def _interval(values: Array) -> list[float]:
    return np.quantile(values, [0.025, 0.975]).tolist()


def _markdown(
    about: dict[str, Any], tables: dict[str, ScoreTable], counts: dict[str, int], variants: list[Variant]
) -> Iterator[str]:
    overall = tables["all"]
    metrics = list(overall[variants[0].name])
    yield f"# `{about['model']}`, weights {about['weights']}"
    yield "Lower is better, except for SSIM. Brackets are paired 95% intervals of the change from the first row."
    yield f"Each case is the mean of {about['seeds']} seed(s)."
    yield f"On these cases, the best constant scale of the noise is {about['best constant scale']:g}."
    yield "## By category"
    rows = [
        [f"{group} ({counts[group]})", v.name, *(_cell(scores[v.name].get(m)) for m in metrics)]
        for group, scores in tables.items()
        for v in variants
        if group != "all" and v.plotted
    ]
    yield markdown_table(["Category", "Variant", *metrics], rows)
    yield f"## Ablations, on all {counts['all']} cases"
    yield markdown_table(["Variant", *metrics], [[v, *(_cell(row[m]) for m in metrics)] for v, row in overall.items()])


def _cell(score: dict[str, Any] | None) -> str:
    if not score or not score.get("change"):
        return f"{score['mean']:.4f}" if score else ""
    interval = " [{:+.1%}, {:+.1%}]".format(*score["change interval"]) if "change interval" in score else ""
    return f"{score['mean']:.4f}, {score['change']:+.1%}{interval}"
