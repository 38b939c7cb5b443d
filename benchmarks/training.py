"""`closest` untrained, from the network alone and fused, from one training for each draw.

    python benchmarks/training.py PHOTOS TOOLS [--shots N] [--one-scene] [--seeds ...]

TOOLS is the folder of score.py, whose options, draws and measures this uses.
"""

import json
import resource
import shutil
import sys
import tempfile
import time
from importlib import import_module
from pathlib import Path
from typing import Any

import cgap_jobs
from cgap_jobs.case.folder import Case
from cgap_jobs.case.index import stored_records
from cgap_jobs.case.model import StoredModel
from cgap_jobs.triaging.outputs import Summary

Row = dict[str, Any]


def in_pool_order(summary: Summary) -> list[Row]:
    return sorted(summary.results.to_pylist(), key=lambda row: int(Path(row["path"]).stem))


def network_alone(case: Case, rows: list[Row]) -> list[Row]:
    model = StoredModel.of(case)
    assert model
    scores = model.files.scores({record.shard for record in stored_records(case)})
    answers = {sha256: model.record.cameras[row.argmax()] for sha256, row in scores.items()}
    return [row | {"closest": answers.get(row["sha256"], "")} for row in rows]


def run_draw(
    photos: Path, known: list[Row], pool: list[Row], options: cgap_jobs.TrainingOptions
) -> tuple[dict[str, list[Row]], float]:
    """The rows of each method, and the network's weight."""
    with tempfile.TemporaryDirectory() as scratch:
        work = Path(scratch)
        targets = [f"known/{photo['camera']}/ref{n}.jpg" for n, photo in enumerate(known)]
        targets += [f"pool/{number}.jpg" for number in range(len(pool))]
        for photo, target in zip(known + pool, targets, strict=True):
            (work / target).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(photos / photo["file"], work / target)
        untrained = cgap_jobs.triage(work / "pool", work / "case", known=work / "known")
        trained = cgap_jobs.train(work / "case", options)
        assert trained.training
        rows = {
            "untrained": in_pool_order(untrained),
            "network": network_alone(Case.open(work / "case"), in_pool_order(trained)),
            "fused": in_pool_order(trained),
        }
        return rows, trained.training.weight


def main() -> None:
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    sys.path.insert(0, sys.argv.pop(2))
    score = import_module("score")
    parser = score.arguments()
    parser.add_argument("--preset")
    parser.add_argument("--steps", type=int)
    args = parser.parse_args()
    if args.strip or args.need:
        parser.error("--strip and --need are for score.py itself")
    photos = score.read_csv(args.photos / "manifest.csv")
    options = cgap_jobs.TrainingOptions(args.preset, steps=args.steps)
    runs: dict[str, list[Row]] = {}
    for seed in args.seeds:
        known, pool = score.split(photos, args.shots, seed, args)
        start = time.monotonic()
        rows, weight = run_draw(args.photos, known, pool, options)
        line = {"seed": seed, "seconds": round(time.monotonic() - start, 1), "weight": weight}
        for method, results in rows.items():
            figures = score.measure(known, pool, results)
            kept = ("closest", "other_scene") + (() if method == "network" else ("wrong",))
            runs.setdefault(method, []).append({name: figures[name] for name in kept})
            line[method] = score.summarise(runs[method][-1:])
        print(json.dumps(line), flush=True)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    means = {method: score.summarise(figures) for method, figures in runs.items()}
    print(json.dumps(means | {"peak_gb_of_this_process": round(peak, 2)}))


if __name__ == "__main__":
    main()
