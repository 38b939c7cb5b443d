"""CGAP-HBSA as published, its ablations and the Vision Mamba baseline, as methods to evaluate."""

from dataclasses import replace

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from cgap.evaluation.features import Feature
from cgap.evaluation.method import Answers, Method, Side, Task
from cgap.hbsa.settings import MIN_WORKER_BATCH, Variant, preset
from cgap.methods.ncc_expansion import expand_labels

_ARCHITECTURE, _RECIPE = preset("paper")


class Network(Method):
    trains_network = True

    variant: Variant = _ARCHITECTURE.variant
    depth: int = Field(default=_ARCHITECTURE.depth, ge=1, le=8)
    width: int = Field(default=_ARCHITECTURE.width, ge=4)
    side: Side = Field(default=_RECIPE.patch, multiple_of=16)
    epochs: PositiveInt | None = _RECIPE.epochs
    step_limit: PositiveInt | None = None
    batch: int = Field(default=_RECIPE.batch, ge=MIN_WORKER_BATCH)
    learning_rate: PositiveFloat = _RECIPE.learning_rate
    cpu_bfloat16: bool = _RECIPE.cpu_bfloat16
    expand: bool = True
    candidates: PositiveInt = 100
    threshold: float = 0.1
    passes: NonNegativeInt = 1  # 0 repeats until a pass adds nothing

    def features(self, *, reference: bool) -> tuple[Feature, ...]:
        pixels = Feature("pixels", self.side)
        return (pixels, Feature("prnu", self.side)) if self.expand else (pixels,)

    def answer(self, task: Task) -> Answers:
        # Imported here, so that the other methods run without loading PyTorch.
        import torch

        from cgap.hbsa.inference import log_probabilities
        from cgap.hbsa.training import fit

        pseudo_labels = self._pseudo_labels(task) if self.expand else None
        labelled = task.references | (pseudo_labels or {})
        recipe = replace(
            _RECIPE,
            patch=self.side,
            seed=task.seed,
            **self.model_dump(include={"epochs", "batch", "learning_rate", "cpu_bfloat16"}),
        )
        full_steps = recipe.total_steps(len(labelled))
        steps = min(full_steps, self.step_limit or full_steps)
        pixels, classes = Feature("pixels", self.side), task.classes
        best_device = "cuda" if torch.cuda.is_available() else "cpu"
        network = fit(
            list(task.stack(pixels, "pixels", list(labelled))),
            [classes.index(label) for label in labelled.values()],
            len(classes),
            replace(_ARCHITECTURE, variant=self.variant, depth=self.depth, width=self.width),
            replace(recipe, steps=steps, epochs=None),
            device=best_device if task.device == "auto" else task.device,
        )
        scores = log_probabilities(network, recipe, list(task.stack(pixels, "pixels", task.test)))
        return Answers(
            task.named(task.test, scores.argmax(axis=1)),
            pseudo_labels=pseudo_labels,
            facts={"steps": steps, "full_steps": full_steps},
            scores=task.by_class(scores),
        )

    def _pseudo_labels(self, task: Task) -> dict[int, str]:
        expansion = expand_labels(
            task.stack(Feature("prnu", self.side), "residual", task.training_rows),
            task.training_labels(),
            candidates=self.candidates,
            threshold=self.threshold,
            passes=self.passes or None,
            seed=task.seed,
        )
        return task.named(task.training_rows, expansion.pseudo_labels)
