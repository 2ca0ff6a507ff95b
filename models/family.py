"""What a model family provides. Importing one needs no PyTorch."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from inspect import getfile
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from radarc.data.dataset import Entry, read_dataset
from radarc.data.split import Demand
from radarc.dsp.base import Spec
from radarc.dsp.head import Head
from radarc.errors import InputError
from radarc.ir.graph import Array, Graph, Quantization
from radarc.models.checkpoint import Description
from radarc.models.examples import Distortion
from radarc.models.labelled import Labelled, TrainingSet, Words
from radarc.models.recorded import Windows, clip_labels
from radarc.quantize.calibrate import Spreads
from radarc.radar.config import RadarConfig
from radarc.radar.recordings import Sensor
from radarc.radar.recordings.infineon import write_folder
from radarc.radar.recordings.recording import Frames
from radarc.radar.simulator import simulate

if TYPE_CHECKING:
    from torch import nn

    from radarc.models.training import Curve, Run

OOD = "ood"
DEVELOPMENT = "development"  # simulated scenes on which to choose models and settings
type Measure = Callable[[Head], Array]  # a head's values on the windows that it is being fitted on
type Tags = tuple[
    Any, Any, Any
]  # label, activity and disturber: each one text, or one for each window


@dataclass(frozen=True)
class Architecture:
    image_size: int
    widths: tuple[int, ...]
    latent: int


@dataclass(frozen=True)
class TrainingRecipe:
    recordings: int  # simulated ones
    steps: int
    batch: int
    learning_rate: float


class Family(ABC):
    name: ClassVar[str]
    summary: ClassVar[str]
    radar: ClassVar[RadarConfig]
    window_s: ClassVar[float]
    classes: ClassVar[tuple[str, ...]]
    sizes: ClassVar[Mapping[str, Architecture]]
    recipes: ClassVar[Mapping[str, TrainingRecipe]]  # from scratch, by size
    adaptation: ClassVar[TrainingRecipe]  # the shipped weights, to another sensor or window
    fine_tuning: ClassVar[TrainingRecipe]  # on a data set
    nobody: ClassVar[str] = OOD  # the label of what no class should accept
    words: ClassVar[Words] = Words()
    options: ClassVar[tuple[str, ...]] = ("window", "hop", "hold")  # those that apply
    has_open_classes: ClassVar[bool] = False  # A data set's labels decide them.
    starts_from_shipped: ClassVar[bool] = True  # when it trains on a data set
    selects_by_validation: ClassVar[bool] = False  # It keeps the best weights, not the last.
    adapts: ClassVar[bool] = False  # Its bundles carry their checkpoint, for `radarc adapt`.
    seen_disturbers: ClassVar[tuple[str, ...] | None] = None  # in simulated training
    dataset_size: ClassVar[tuple[int, float]]  # of `radarc simulate`: recordings, and seconds
    windows_per_scene: ClassVar[int] = 5  # Closer ones would be near copies.

    @property
    def folder(self) -> Path:
        return Path(getfile(type(self))).parent

    @property
    def shipped(self) -> Path:
        return self.folder / "compact.safetensors"

    def design(self, size: str, radar: RadarConfig, window_s: float) -> Description:
        """A description of weights that are yet to be trained."""
        if size not in self.sizes:
            raise InputError(f"Unknown size {size!r}. Choose from: {', '.join(self.sizes)}.")
        return Description(
            family=self.name,
            size=size,
            radar=radar,
            window_s=window_s,
            classes=self.classes,
            provenance="",
            **vars(self.sizes[size]),
        )

    def prepared(self, design: Description, frames: Iterable[Frames]) -> Description:
        """With what the front end must know of the sensor, from frames of many recordings."""
        return design

    @abstractmethod
    def front_end(self, design: Description, hop_s: float | None = None) -> Spec: ...

    @abstractmethod
    def network(self, design: Description) -> nn.Module:
        """It takes (batch, 1, rows, columns) for each of `input_names`, and has `output_names`."""

    @abstractmethod
    def train(self, network: Any, data: TrainingSet, recipe: TrainingRecipe, run: Run) -> Curve: ...

    def output_scales(self, graph: Graph, spreads: Spreads) -> Mapping[str, Quantization]:
        """Those that the head needs."""
        return {}

    @abstractmethod
    def head(
        self,
        design: Description,
        spec: Spec,
        windows: Labelled,
        measure: Measure,
        graph: Graph | None,
        hold_s: float | None,
    ) -> Head:
        """Fitted on these windows, for an integer graph or else for the float network."""

    def quality(self, head: Head, values: Array, windows: Labelled) -> dict[str, float]:
        """The paper's figures beside the AUROC, in per cent."""
        return {}

    @abstractmethod
    def scenes(self, role: str, design: Description, count: int) -> Sequence[Any]:
        """Simulated recordings. Roles share no room, and only training's takes a count."""

    @abstractmethod
    def tags(self, scene: Any, ends_s: Array) -> Tags:
        """What a scene's windows show, given when they end."""

    def distortions(self, scene: Any) -> Sequence[Distortion]:
        return ()

    def distorted(self, entries: Sequence[Entry], spec: Spec, classes: Sequence[str]) -> Array:
        """Images of changed copies of a data set's recordings, which no class should accept."""
        return np.zeros((0, len(spec.images), *spec.image_shape), np.int8)

    @abstractmethod
    def dataset_scenes(self, count: int, duration_s: float, seed: int) -> Sequence[Any]: ...

    def record(self, scene: Any, radar: RadarConfig, folder: Path) -> tuple[str, ...]:
        """Writes a scene into a data set, and returns its path, label, room and disturber."""
        label, activity, disturber = self.tags(scene, np.zeros(0))
        content = "_".join(filter(None, (activity, disturber))).replace("none", "empty")
        path, room = f"{label}/{scene.seed:03d}_{content}", f"room_{scene.room}"
        tags = {"simulated": "yes", "room": room, "disturber": disturber}
        count = round(scene.duration_s / radar.frame_period_s)
        write_folder(folder / path, radar, count, simulate(scene, radar), tags)
        return path, label, room, disturber

    def read_data(self, path: Path, sensor: Sensor, classes: Sequence[str] | None) -> list[Entry]:
        """Without `classes`, any labels will do."""
        return read_dataset(path, classes and (*classes, self.nobody), sensor)

    def window_labels(self, entry: Entry, windows: Windows) -> tuple[Array, Array]:
        """Each window's label, or "", and its disturber."""
        return clip_labels(entry, windows)

    def demands(self, classes: Sequence[str], trains: bool) -> dict[str, Demand]:
        """The weights never see what should be rejected, so that has the other two roles."""
        own = Demand((0.6, 0.2, 0.2), (15, 5, 5)) if trains else Demand((0, 0.5, 0.5), (0, 5, 5))
        return {**dict.fromkeys(classes, own), self.nobody: Demand((0, 0.35, 0.65), (0, 0, 5))}
