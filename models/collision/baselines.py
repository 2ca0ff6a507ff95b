"""The collision paper's other methods. A low score means a collision."""

import numpy as np
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

from radarc.dsp.range_doppler import LEVEL_SHIFT, RangeDoppler
from radarc.dsp.stages import LOG_BITS
from radarc.ir.graph import Array
from radarc.models.collision.labels import COLLISION
from radarc.models.labelled import Labelled
from radarc.progress import announce

_TRAINED, _COMPONENTS = 8000, 64  # An SVM's cost grows with the square of the first.
_PURSUIT_WINDOWS, _PURSUIT_STEPS = 200, 25
_STRONG_SHARE, _NEVER_S = 0.25, 100.0


def collision_baselines(
    spec: RangeDoppler, training: Labelled, windows: Labelled
) -> dict[str, Array]:
    announce("Fitting the baselines")
    training = training.at_most(_TRAINED)
    known, found = (
        own.images.reshape(len(own), -1) / np.float32(128) for own in (training, windows)
    )
    components = PCA(min(_COMPONENTS, *known.shape), random_state=0).fit(known)
    known, found, truth = (
        components.transform(known),
        components.transform(found),
        training.label == COLLISION,
    )
    logistic = LogisticRegression(class_weight="balanced", max_iter=1000).fit(known, truth)
    return {
        "logistic regr.": -logistic.decision_function(found),
        "k-NN": -KNeighborsClassifier(15).fit(known, truth).predict_proba(found)[:, 1],
        "SVM": -SVC(class_weight="balanced").fit(known, truth).decision_function(found),
        "robust PCA + TTC": _time_to_collision(spec, windows.images[:, 0]),
    }


def sparse_part(matrix: Array) -> Array:
    """Principal component pursuit: what is left when a part of low rank is taken away."""
    weight, step = 1 / np.sqrt(max(matrix.shape)), 1.25 / (np.linalg.norm(matrix, 2) + 1e-12)
    sparse, dual = np.zeros_like(matrix), np.zeros_like(matrix)
    for _ in range(_PURSUIT_STEPS):
        left, values, right = np.linalg.svd(matrix - sparse + dual / step, full_matrices=False)
        rest = matrix - (left * np.maximum(values - 1 / step, 0)) @ right
        sparse = np.sign(rest + dual / step) * np.maximum(
            np.abs(rest + dual / step) - weight / step, 0
        )
        dual, step = dual + step * (rest - sparse), 1.5 * step
    return sparse


def _time_to_collision(spec: RangeDoppler, images: Array) -> Array:
    """Range over speed of the soonest strong echo that approaches, once the clutter is gone."""
    closing = (spec.columns // 2 - np.arange(spec.columns)) * spec.doppler_pool / spec.doppler_fft
    ranges = (np.arange(spec.rows)[:, None] + 1) * spec.max_range_m / spec.rows
    seconds = ranges / np.maximum(closing * 2 * spec.radar.max_speed_m_s, 1e-9)
    found = []
    for part in np.array_split(images, -(-len(images) // _PURSUIT_WINDOWS)):
        amplitudes = np.exp2(
            part.reshape(len(part), -1) / np.float32(2 ** (LOG_BITS - LEVEL_SHIFT))
        )
        moving = sparse_part(amplitudes)
        strong = moving > _STRONG_SHARE * np.maximum(moving.max(axis=1, keepdims=True), 0)
        found.append(np.where(strong, seconds.ravel(), _NEVER_S).min(axis=1).clip(max=_NEVER_S))
    return np.concatenate(found)
