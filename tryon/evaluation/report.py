"""The paper's tables as JSON and Markdown, and a plot of quality against steps."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch

from tryon.errors import TryOnError
from tryon.evaluation import measures
from tryon.evaluation.ablations import DINO_KID, DISTANCE, Ablations, Scored, Variant
from tryon.evaluation.standard import StandardMetrics
from tryon.imaging import Array
from tryon.instruction import CATEGORIES
from tryon.io.sheets import markdown_table, save_sheets

RESAMPLES = 2000
SHEETS = 48  # cases
ScoreTable = dict[str, dict[str, dict[str, Any]]]  # by variant, then by metric


def write(cases: list[Scored], ablations: Ablations, folder: Path) -> ScoreTable:
    """Returns the table of all cases."""
    if len(cases) < 2:
        raise TryOnError("Evaluation needs at least two cases that the model accepts.")
    groups = {"all": cases} | {name: [case for case in cases if case.category == name] for name in CATEGORIES}
    tables = {name: score_table(group, ablations.standard) for name, group in groups.items() if len(group) > 1}
    model, variants = ablations.model, ablations.variants
    about = {"model": model.card.name, "weights": model.backbone.weights}
    counts = {name: len(groups[name]) for name in tables}
    each = [{"name": case.name, "category": case.category, "scores": case.scores} for case in cases]
    record = about | {"counts": counts, "tables": tables, "cases": each}
    (folder / "tables.json").write_text(json.dumps(record, indent=1) + "\n")
    (folder / "tables.md").write_text("\n\n".join(_markdown(about, tables, counts, variants)) + "\n", "utf-8")
    save_sheets([case.pictures for case in cases[:SHEETS]], folder / "cases", across=2)
    return tables["all"]


def score_table(cases: list[Scored], standard: StandardMetrics) -> ScoreTable:
    """Each mean, and its relative change from the first variant's, with 95% bootstrap intervals over the cases.

    Every variant is resampled alike, so the intervals of the changes are paired.
    """
    names, result = list(cases[0].scores), {}
    picks = np.random.default_rng(0).multinomial(len(cases), np.full(len(cases), 1 / len(cases)), RESAMPLES) / len(
        cases
    )
    for name in names:
        row: dict[str, dict[str, Any]] = {}
        for metric in cases[0].scores[name]:
            own, first = (np.array([case.scores[variant][metric] for case in cases]) for variant in (name, names[0]))
            row[metric] = {"mean": own.mean(), "interval": _interval(picks @ own)}
            row[metric] |= {"change": own.mean() / first.mean() - 1}
            row[metric] |= {"change interval": _interval((picks @ own) / (picks @ first) - 1)}
        sets = {
            net: (torch.stack([c.real[net] for c in cases]), torch.stack([c.features[name][net] for c in cases]))
            for net in cases[0].real
        }
        whole = {DINO_KID: measures.realism(*sets["dino"])}
        whole |= standard.between_sets(*sets["inception"]) if "inception" in sets else {}
        result[name] = row | {metric: {"mean": value} for metric, value in whole.items()}
    return result


def plot(scores: ScoreTable, variants: list[Variant], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(5.5, 3.6), dpi=150, layout="constrained")
    axes = figure.subplots()
    for oano in (False, True):
        line = [variant for variant in variants if variant.plotted and variant.oano == oano]
        steps, cells = [variant.steps for variant in line], [scores[variant.name][DISTANCE] for variant in line]
        label = line[0].name.partition(", ")[2] or "plain noise"
        axes.plot(steps, [cell["mean"] for cell in cells], "o-", label=label)
        axes.fill_between(steps, *np.transpose([cell["interval"] for cell in cells]), alpha=0.12)
    axes.set(xlabel="Steps", ylabel=f"{DISTANCE} (lower is better)", xticks=steps)
    axes.legend()
    figure.savefig(path)


def _interval(values: Array) -> list[float]:
    return np.quantile(values, [0.025, 0.975]).tolist()


def _markdown(
    about: dict[str, str], tables: dict[str, ScoreTable], counts: dict[str, int], variants: list[Variant]
) -> Iterator[str]:
    overall = tables["all"]
    metrics = list(overall[variants[0].name])
    yield f"# `{about['model']}`, weights {about['weights']}"
    yield "Lower is better, except for SSIM. Brackets are paired 95% intervals of the change from the first row."
    yield "## By category"
    rows = [
        [f"{group} ({counts[group]})", v.name, *(_cell(scores[v.name][m]) for m in metrics)]
        for group, scores in tables.items()
        for v in variants
        if group != "all" and v.plotted
    ]
    yield markdown_table(["Category", "Variant", *metrics], rows)
    yield f"## Ablations, on all {counts['all']} cases"
    yield markdown_table(["Variant", *metrics], [[v, *(_cell(row[m]) for m in metrics)] for v, row in overall.items()])


def _cell(score: dict[str, Any]) -> str:
    if not score.get("change"):
        return f"{score['mean']:.4f}"
    low, high = score["change interval"]
    return f"{score['mean']:.4f}, {score['change']:+.1%} [{low:+.1%}, {high:+.1%}]"
