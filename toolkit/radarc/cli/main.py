"""Each command is a thin shell over the Python function of the same name."""

import io
import json
import os
import signal
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

import radarc
from radarc.cli.memory import tune_memory
from radarc.errors import InputError, RadarcError

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

Json = Annotated[bool, typer.Option("--json", help="Print JSON alone on standard output.")]
Radar = Annotated[Path | None, typer.Option(help="A sensor's config.json, or a recording.")]
Data = Annotated[
    Path | None, typer.Option(help="A float model's typical inputs, or a family's data set.")
]
FineTune = Annotated[int | None, typer.Option(help="Steps of fine-tuning.")]
Flash = Annotated[str | None, typer.Option(help="A budget, such as 1M.")]
Ram = Annotated[str | None, typer.Option(help="A budget, such as 256K.")]
_DATA_SET = "A folder for each label, or a CSV."
DataSet = Annotated[Path, typer.Option(help=_DATA_SET)]
Bundle = Annotated[Path, typer.Argument(help="A folder made by `radarc export`.")]
Family = Annotated[str, typer.Argument(help="hood, mcrood, food or collision.")]
Gcc = Annotated[str | None, typer.Option(help="A GCC to use, not the bundled clang.")]
Hold = Annotated[float | None, typer.Option(help="Seconds that presence lingers (HOOD: 3).")]
Params = Annotated[Path | None, typer.Option(help="A file from `radarc calibrate`.")]
Picture = Annotated[Path | None, typer.Option("-o", "--output", help="The picture: a .png file.")]
Seed = Annotated[int, typer.Option(min=0, max=2**32 - 1)]
Size = Annotated[str | None, typer.Option(help="compact (the default), or see `radarc models`.")]
Window = Annotated[float | None, typer.Option(help="Seconds that a decision looks at (HOOD: 10).")]


def _given(**options: object) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"radarc {radarc.__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Print the version.")
    ] = False,
) -> None:
    """Compiles FMCW-radar models to verified, standalone C.

    Exit status: 0 done, 1 a check failed, 2 the input is unusable.
    """


@app.command()
def export(
    model: Annotated[
        str,
        typer.Argument(help="A family, a checkpoint, or a .onnx, .tflite, .pt2 or .keras file."),
    ],
    target: Annotated[str, typer.Option(help="Such as cortex-a53; see `radarc targets`.")],
    output: Annotated[
        Path | None, typer.Option("-o", "--output", help="The bundle (build/NAME-TARGET).")
    ] = None,
    name: Annotated[str | None, typer.Option(help="The prefix of files and C symbols.")] = None,
    data: Data = None,
    radar: Radar = None,
    size: Size = None,
    window: Window = None,
    hop: Annotated[float | None, typer.Option(help="Seconds between decisions (HOOD: 1).")] = None,
    hold: Hold = None,
    precision: Annotated[str, typer.Option(help="auto, int8, int16 or int4.")] = "auto",
    recipe: Annotated[Path | None, typer.Option(help="A file from `radarc sweep`.")] = None,
    fine_tune: FineTune = None,
    flash: Flash = None,
    ram: Ram = None,
    weights_section: Annotated[str | None, typer.Option(help="A linker section.")] = None,
    scratch_section: Annotated[str | None, typer.Option(help="A linker section.")] = None,
    build_systems: Annotated[
        list[str] | None,
        typer.Option("--for", help="zephyr, esp-idf, platformio or arduino; repeat for several."),
    ] = None,
    tflite_array: Annotated[
        bool, typer.Option("--tflite-array", help="Add the .tflite as a C array, for TFLite Micro.")
    ] = False,
    cc: Gcc = None,
    as_json: Json = False,
) -> None:
    """Compile a model to a C bundle, and prove it bit for bit."""
    from radarc.pipeline.export import Export, ExportError

    def show(result: Export) -> None:
        print(json.dumps(result.report, indent=2) if as_json else f"\n{result}")

    options = _given(name=name, radar=radar, size=size, window=window, hop=hop, hold=hold)
    options |= _given(flash=flash, ram=ram, cc=cc, data=data)
    options |= _given(precision=precision, recipe=recipe, fine_tune=fine_tune)
    options |= _given(weights_section=weights_section, scratch_section=scratch_section)
    options |= _given(build_systems=build_systems or None, tflite_array=tflite_array)
    try:
        show(radarc.export(model, target, output, **options))
    except ExportError as error:
        show(error.result)
        raise


@app.command()
def sweep(
    model: Annotated[str, typer.Argument(help="A family, a checkpoint or a float model.")],
    target: Annotated[str, typer.Option(help="Such as cortex-m4; see `radarc targets`.")],
    output: Annotated[
        Path | None, typer.Option("-o", "--output", help="The folder (build/NAME-TARGET-sweep).")
    ] = None,
    data: Data = None,
    radar: Radar = None,
    size: Size = None,
    window: Window = None,
    fine_tune: FineTune = None,
    jobs: Annotated[int | None, typer.Option(help="Trials at once (one for each core).")] = None,
    dask: Annotated[str | None, typer.Option(help="The address of a Dask scheduler.")] = None,
    as_json: Json = False,
) -> None:
    """Measure accuracy against flash, RAM and instructions, and write a recipe for each point."""
    options = _given(data=data, radar=radar, size=size, window=window)
    options |= _given(fine_tune=fine_tune, jobs=jobs, dask=dask)
    found = radarc.sweep(model, target, output, **options)
    print(json.dumps(found.figures, indent=2) if as_json else f"\n{found}")


@app.command()
def run(
    bundle: Bundle,
    source: Annotated[
        str, typer.Argument(help="A recording, or - for a stream on standard input.")
    ],
    verify: Annotated[
        bool, typer.Option("--verify", help="First check that target, host and NumPy agree.")
    ] = False,
    packed: Annotated[
        bool, typer.Option("--packed", help="The stream is the FIFO's own bytes.")
    ] = False,
    params: Params = None,
    radar: Radar = None,
    as_json: Json = False,
) -> None:
    """Print a bundle's decisions on a recording or a live stream."""
    from radarc.pipeline.run import score_limits
    from radarc.report.live import decision_line, show_live

    decisions = radarc.run(bundle, source, verify=verify, packed=packed, params=params, radar=radar)
    if source == "-" and not as_json and sys.stdout.isatty():
        show_live(decisions, score_limits(bundle, params))
        return
    for decision in decisions:
        line = (
            json.dumps(decision._asdict()) if as_json or source == "-" else decision_line(decision)
        )
        print(line, flush=True)


@app.command()
def inspect(
    path: Annotated[str, typer.Argument(help="A model, a checkpoint, a bundle or a recording.")],
    radar: Radar = None,
    output: Picture = None,
    data: Annotated[
        Path | None, typer.Option(help="Inputs, if the model leaves their size open.")
    ] = None,
    flash: Flash = None,
    ram: Ram = None,
    as_json: Json = False,
) -> None:
    """Describe a recording, a model, a checkpoint or a bundle."""
    from radarc.report.inspection import inspection_text

    found = radarc.inspect(
        path, **_given(radar=radar, output=output, data=data, flash=flash, ram=ram)
    )
    print(json.dumps(found, indent=2) if as_json else inspection_text(found))


@app.command()
def simulate(
    family: Family,
    output: Annotated[Path, typer.Option("-o", "--output", help="A new folder.")],
    radar: Radar = None,
    recordings: Annotated[int | None, typer.Option(help="How many.")] = None,
    duration: Annotated[float | None, typer.Option(help="Seconds of each.")] = None,
    seed: Seed = 0,
) -> None:
    """Write a labelled data set, in Infineon's recording format."""
    options = _given(radar=radar, recordings=recordings, duration=duration)
    print(radarc.simulate(family, output, seed=seed, **options))


@app.command()
def train(
    family: Family,
    output: Annotated[Path, typer.Option("-o", "--output", help="The checkpoint to write.")],
    data: Annotated[
        Path | None, typer.Option(help=f"{_DATA_SET} Without it: the simulator.")
    ] = None,
    init: Annotated[
        str | None,
        typer.Option(help="A checkpoint to fine-tune, the family, or none."),
    ] = None,
    radar: Radar = None,
    size: Size = None,
    window: Window = None,
    recordings: Annotated[
        int | None, typer.Option(help="How many to simulate; 0 for --data alone.")
    ] = None,
    steps: Annotated[int | None, typer.Option(help="Optimiser steps.")] = None,
    seed: Seed = 0,
) -> None:
    """Train a family on your recordings or on the simulator. Run it again to resume."""
    from radarc.pipeline.train import curves_path

    options = _given(radar=radar, size=size, window=window, recordings=recordings, steps=steps)
    checkpoint = radarc.train(family, output, data=data, init=init, seed=seed, **options)
    if os.environ.get("RANK", "0") == "0":
        print(
            f"Wrote {output}: {checkpoint.description.provenance}.\nCurves: {curves_path(output)}"
        )


@app.command()
def evaluate(
    model: Annotated[str, typer.Argument(help="A family, a checkpoint or a bundle.")],
    data: DataSet,
    output: Picture = None,
    params: Params = None,
    radar: Radar = None,
    baselines: Annotated[
        bool, typer.Option("--baselines", help="Add the papers' other methods.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Measure a detector on recordings that it has not seen."""
    from radarc.report.evaluation_text import evaluation_text

    found = radarc.evaluate(
        model, data, output=output, params=params, radar=radar, baselines=baselines
    )
    print(json.dumps(found, indent=2) if as_json else f"\n{evaluation_text(found)}")


@app.command()
def calibrate(
    bundle: Bundle,
    data: DataSet,
    output: Annotated[
        Path | None, typer.Option("-o", "--output", help="The file (NAME.params in the bundle).")
    ] = None,
    accept: Annotated[
        float | None, typer.Option(help="The share of each class to accept (0.9).")
    ] = None,
    false_alarms: Annotated[float | None, typer.Option(help="The most in an hour.")] = None,
    max_range: Annotated[
        float | None, typer.Option(help="Metres beyond which nothing counts.")
    ] = None,
    hold: Hold = None,
    radar: Radar = None,
    as_json: Json = False,
) -> None:
    """Fit a bundle's thresholds to a site, as parameters that load without a rebuild."""
    from radarc.report.evaluation_text import calibration_text

    options = _given(
        accept=accept, false_alarms=false_alarms, max_range=max_range, hold=hold, radar=radar
    )
    found = radarc.calibrate(bundle, data, output, **options)
    print(json.dumps(found, indent=2) if as_json else f"\n{calibration_text(found)}")


@app.command()
def enroll(
    model: Annotated[str, typer.Argument(help="food, or a checkpoint of it.")],
    output: Annotated[Path, typer.Option("-o", "--output", help="The checkpoint to write.")],
    add: Annotated[str | None, typer.Option(help="The name of a new person.")] = None,
    data: Annotated[Path | None, typer.Option(help="A folder of their recordings.")] = None,
    remove: Annotated[str | None, typer.Option(help="The name of a person.")] = None,
    radar: Radar = None,
) -> None:
    """Add a person to a face model, or remove one, without retraining the others."""
    from radarc.report.summary import printable

    checkpoint = radarc.enroll(model, output, add=add, data=data, remove=remove, radar=radar)
    print(printable([f"Wrote {output}, which knows {', '.join(checkpoint.description.classes)}."]))


@app.command()
def adapt(
    bundle: Bundle,
    data: Annotated[Path, typer.Option(help="Recent recordings, each with its IMU log.")],
    share: Annotated[
        float, typer.Option(help="Of the windows, the most uncertain to learn from.")
    ] = 0.2,
    radar: Radar = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Retrain a collision bundle on recent data, and replace it unless that is worse."""
    from radarc.report.evaluation_text import adaptation_text

    found = radarc.adapt(bundle, data, share=share, radar=radar, seed=seed)
    print(json.dumps(found, indent=2) if as_json else f"\n{adaptation_text(found)}")
    raise typer.Exit(0 if found["replaced"] else 1)


@app.command()
def models(as_json: Json = False) -> None:
    """List the model families and their sizes."""
    from radarc.report.summary import families_table

    found = radarc.models()  # type: ignore[operator]
    print(json.dumps(found, indent=2) if as_json else families_table(found))


@app.command()
def bench(
    model: Annotated[str, typer.Argument(help="A family, a checkpoint, a model file or a bundle.")],
    target: Annotated[
        list[str] | None, typer.Option(help="Repeat for several (host and cortex-a53).")
    ] = None,
    data: Data = None,
    cc: Gcc = None,
    layers: Annotated[bool, typer.Option(help="Measure each layer too.")] = True,
    as_json: Json = False,
) -> None:
    """Time one inference beside its peers, and count its instructions on other targets."""
    from radarc.report.bench_text import bench_text

    figures = radarc.bench(model, layers=layers, **_given(targets=target or None, data=data, cc=cc))
    print(json.dumps(figures, indent=2) if as_json else bench_text(figures))


@app.command()
def targets(as_json: Json = False) -> None:
    """List the targets, and how this machine runs each one's code."""
    from radarc.report.summary import targets_table

    found = radarc.targets()
    print(json.dumps(found, indent=2) if as_json else targets_table(found))


def main() -> None:
    # Leaving by an exception removes half-written folders.
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    tune_memory()
    if isinstance(sys.stdout, io.TextIOWrapper):  # A name may be beyond the console's encoding.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="radarc")
    except RadarcError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(error.exit_status)
    except OSError as error:
        print(f"error: {error}. Check the path, its permissions and free space.", file=sys.stderr)
        sys.exit(InputError.exit_status)
