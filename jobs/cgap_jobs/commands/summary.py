"""The short summary that a run prints."""

from typing import TYPE_CHECKING

from cgap.text import for_terminal

if TYPE_CHECKING:
    from cgap_jobs.triaging.outputs import Summary

MOST_LINES = 40


def print_summary(summary: "Summary") -> None:
    from cgap.verdicts.wording import caution

    labels = {} if summary.matches else {"no_match": "only grouped"}
    counts = ", ".join(
        f"{count:,} {labels.get(verdict, verdict)}"
        for verdict, count in summary.verdicts.items()
        if count
    )
    lines = [f"{summary.results.num_rows:,} files: {counts}; {summary.groups:,} groups"]
    if summary.same_as_run:
        lines.append(f"Nothing has changed since run {summary.same_as_run}, so its results stand")
    if not summary.references:
        lines.append("Grouped; no camera was given")
    matches = sorted(summary.matches.items(), key=lambda item: -item[1])
    lines += _capped([f"{count:>9,}  {camera}" for camera, count in matches])
    lines += _capped(
        [
            f"Reference {reference.path} is {reference.status}: {reference.reason}"
            for reference in summary.references
            if reference.status in ("unusable", "disputed")
        ]
    )
    lines += _capped([f"Caution for {caution(*pair)}" for pair in summary.cautions.items()])
    lines += _capped(list(summary.notices))
    lines += [f"One camera under several names: {' and '.join(names)}" for names in summary.aliases]
    lines += [f"Not searched, for want of a usable reference: {c}" for c in summary.not_searched]
    if summary.over_budget:
        lines.append(
            f"{summary.over_budget:,} photos were not searched as crops; see --crop-budget"
        )
    if training := summary.training:
        lines.append(
            f"Network: trained on {len(training.trained_on):,} photos; right on "
            f"{training.held_out_right:,} of {len(training.held_out):,} held out; "
            f"weight {training.weight:g} in `closest`"
        )
    lines += filter(None, [summary.model_notice])
    lines += [f"Results: {summary.case}/results.csv", f"Report:  {summary.case}/report.html"]
    print("\n".join(map(for_terminal, lines)))


def _capped(lines: list[str]) -> list[str]:
    more = len(lines) - MOST_LINES
    return [*lines[:MOST_LINES], f"... and {more:,} more in the report"] if more > 0 else lines
