"""Live decisions from a BGT60TR13C on a Raspberry Pi: python pi_live.py BUNDLE

It needs NumPy and Infineon's `ifxradarsdk`, but not radarc. The sensor is set up as the bundle
expects it. This has been tested against a fake SDK only.
"""

import importlib
import json
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from ifxradarsdk.common.exceptions import ErrorFrameAcquisitionFailed
from ifxradarsdk.fmcw import DeviceFmcw
from ifxradarsdk.fmcw.types import FmcwSequenceChirp, FmcwSimpleSequenceConfig


def load(bundle: Path) -> Any:
    sys.path.insert(0, str(bundle))
    name = json.loads((bundle / "manifest.json").read_bytes())["name"]
    return importlib.import_module(name).Model()


def sequence_for(radar: dict[str, Any]) -> FmcwSimpleSequenceConfig:
    chirp = FmcwSequenceChirp(
        start_frequency_Hz=radar["centre_hz"] - radar["bandwidth_hz"] / 2,
        end_frequency_Hz=radar["centre_hz"] + radar["bandwidth_hz"] / 2,
        sample_rate_Hz=radar["sample_rate_hz"],
        num_samples=radar["samples"],
        rx_mask=2 ** radar["rx"] - 1,
        tx_mask=1,
        tx_power_level=31,
        lp_cutoff_Hz=round(radar["low_pass_hz"]),
        hp_cutoff_Hz=round(radar["high_pass_hz"]),
        if_gain_dB=round(radar["if_gain_db"]),
    )
    return FmcwSimpleSequenceConfig(
        frame_repetition_time_s=radar["frame_period_s"],
        chirp_repetition_time_s=radar["chirp_period_s"],
        num_chirps=radar["chirps"],
        tdm_mimo=False,
        chirp=chirp,
    )


def main() -> None:
    model = load(Path(sys.argv[1]))
    stream = model.stream()
    with DeviceFmcw() as device, suppress(KeyboardInterrupt):
        config = sequence_for(model.manifest["pipeline"]["radar"])
        device.set_acquisition_sequence(device.create_simple_sequence(config))
        while True:
            try:
                (scaled,) = device.get_next_frame()
            except ErrorFrameAcquisitionFailed:
                print("Frames were lost; the window starts afresh.", file=sys.stderr)
                device.stop_acquisition()  # The next read starts it again.
                stream.reset()
                continue
            counts = np.rint((scaled + 1) * 4095 / 2).astype(np.uint16)  # The SDK spans -1 to 1.
            if stream.push_frame(counts) and (decision := stream.decide()):
                print(json.dumps(decision._asdict()), flush=True)


if __name__ == "__main__":
    main()
