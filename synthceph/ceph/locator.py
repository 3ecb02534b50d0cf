"""A landmark model, loaded and ready to run."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from synthceph.ceph.film import Film
from synthceph.ceph.landmarks import LEARNED
from synthceph.ceph.network import Estimates
from synthceph.ceph.paper_model import PaperLandmarkModel
from synthceph.ceph.stages import LandmarkModel, fused
from synthceph.ceph.tracing import Point
from synthceph.ceph.training import NETWORKS, TASK
from synthceph.learning.device import Device, choose_device
from synthceph.learning.model_files import Card, ready_model

NOT_FOUND = "not found with confidence"
_MIN_CONFIDENCE = 0.35
_MAX_UNCERTAINTY_MM = 5.0
_LIPS = [LEARNED.index("Ls"), LEARNED.index("Li")]
_MIN_LIPS_APART_MM = 6  # Any closer, and both points lie on one lip, as may happen with a large underbite.


@dataclass(frozen=True)
class Locator:
    network: LandmarkModel | PaperLandmarkModel
    card: Card
    device: Device

    @classmethod
    def load(cls, folder: Path | str | None) -> "Locator":
        network, card = ready_model(folder, TASK, NETWORKS)
        device = choose_device()
        return cls(network.to(device.name), card, device)

    @torch.inference_mode()
    def survey(self, films: Sequence[Film], zooms: Sequence[float] = (1,)) -> Estimates:
        """The films share a grid, and their answers are fused."""
        with self.device.autocast():
            return fused(
                [
                    self.network.survey(film.greys.to(self.device.name), film.pixel_mm, zoom)
                    for film in films
                    for zoom in zooms
                ]
            )

    @torch.inference_mode()
    def refine(
        self, films: Sequence[Film], start: Estimates, names: Sequence[str], zooms: Sequence[float] = (1,)
    ) -> Estimates:
        confidence = start.confidence.tolist()
        wanted = [index for index in map(LEARNED.index, names) if confidence[index] >= _MIN_CONFIDENCE]
        if not wanted:
            return start
        with self.device.autocast():
            return fused(
                [
                    self.network.refine(film.greys.to(self.device.name), film.pixel_mm, start, wanted, zoom)
                    for film in films
                    for zoom in zooms
                ]
            )

    def points(self, film: Film, estimates: Estimates) -> dict[str, Point]:
        film_mm, errors, confidences = (part.double().cpu().numpy() for part in estimates)
        errors = errors * self.card.preprocessing["uncertainty_gain"]
        on_film = ((film_mm > -1) & (film_mm < np.array(film.greys.shape) * film.pixel_mm + 1)).all(1)
        sure = on_film & (confidences >= _MIN_CONFIDENCE) & (errors <= _MAX_UNCERTAINTY_MM)
        if sure[_LIPS].all() and math.dist(*film_mm[_LIPS]) < _MIN_LIPS_APART_MM:
            sure[_LIPS[errors[_LIPS].argmax()]] = False
        return {
            name: Point.found(position, float(error)) if is_sure else Point.unplaced(NOT_FOUND)
            for name, position, error, is_sure in zip(LEARNED, film.to_space(film_mm), errors, sure, strict=True)
        }
