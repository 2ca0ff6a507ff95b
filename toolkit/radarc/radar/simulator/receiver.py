"""The sensor's analogue chain and ADC, with levels measured on BGT60TR13C recordings."""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.fft import irfft, rfft

from radarc.radar.config import ADC_MAX, RadarConfig
from radarc.radar.simulator.motion import Floats, from_db, log_uniform, wander

# In ADC counts at an IF gain of 48 dB.
_REFERENCE_GAIN_DB = 48
_ECHO_OF_1_M2_AT_1_M = 600.0
_THERMAL_NOISE = 7.5
_ADC_NOISE = 0.8  # added after the amplifier, so it does not follow the gain
_NOISE_CHIRPS = 4096


class Receiver:
    """One specimen of the sensor: its gain, offsets, leakage, noise and spur."""

    def __init__(self, rng: Generator, config: RadarConfig, noise: Generator | None = None) -> None:
        """With `noise`, that decides what differs between recordings of the one specimen."""
        self._rng, self._config = rng, config
        amplifier = from_db(config.if_gain_db - _REFERENCE_GAIN_DB)
        self._echo_counts = _ECHO_OF_1_M2_AT_1_M * amplifier * from_db(rng.uniform(-3, 3))
        # The antennas form an L, half a wavelength apart; further ones continue the pattern.
        self._antennas = np.array([divmod(i, 2) for i in range(config.rx)], float)
        self._mismatch = from_db(rng.normal(0, 0.7, config.rx)) * np.exp(
            1j * rng.normal(0, 0.3, config.rx)
        )
        self._offset = rng.uniform(1400, 2100, (config.rx, 1, 1)).astype(np.float32)
        self.leakage = self._leakage(amplifier)
        self._rng = rng = noise or rng
        self._noise = self._noise_chirps(amplifier)
        self._drift, self._drift_size = wander(rng, 0.01, 2.0), log_uniform(rng, 1e-4, 1e-3)
        self._jitter = log_uniform(rng, 2e-4, 1.5e-3)
        self._spur = rng.uniform(0.2, 1.2) * (rng.random() < 0.15)
        self._spur_hz = rng.uniform(0.02, 0.3) * config.sample_rate_hz

    def response(self, range_m: Floats) -> Floats:
        """Counts for a unit echo from this range, after the IF filters."""
        config = self._config
        beat_hz = range_m / config.max_range_m * config.sample_rate_hz / 2
        high_pass = beat_hz / np.hypot(beat_hz, config.high_pass_hz)
        return self._echo_counts * high_pass * self._low_pass(beat_hz)

    def steering(self, sideways: Floats) -> NDArray[np.complexfloating]:
        """Each antenna's phase for arrivals with these (..., 2) left and up components."""
        return self._mismatch * np.exp(1j * np.pi * sideways @ self._antennas.T)

    def digitise(self, moving: Floats, static: Floats, times: Floats) -> NDArray[np.uint16]:
        """ADC counts for moving echoes (frames, rx, chirps, samples) at times (frames, chirps)."""
        config, rng = self._config, self._rng
        gain = 1 + self._drift_size * self._drift(times[:, 0])[:, None]
        gain = gain + self._jitter * rng.normal(size=times.shape)
        counts = moving
        counts += gain.astype(np.float32)[:, None, :, None] * static.astype(np.float32)[:, None]
        counts += self._noise[rng.integers(_NOISE_CHIRPS, size=counts.shape[:3])]
        if self._spur:
            in_chirp = np.arange(config.samples) / config.sample_rate_hz
            turns = (self._spur_hz * times % 1)[..., None] + self._spur_hz * in_chirp
            counts += (self._spur * np.cos(2 * np.pi * turns.astype(np.float32)))[:, None]
        counts += self._offset
        return np.clip(counts, 0, ADC_MAX, out=counts).astype(np.uint16)

    def _low_pass(self, hertz: Floats) -> Floats:
        return 1 / np.sqrt(1 + (hertz / self._config.low_pass_hz) ** 8)

    def _leakage(self, amplifier: Floats) -> Floats:
        """The transmitter's crosstalk, which the high-pass turns into a step that settles."""
        config, rng = self._config, self._rng
        x = np.linspace(0, 1, config.samples)
        # A steeper chirp moves more of it past the high-pass.
        strength = np.sqrt(amplifier) * (config.bandwidth_hz / 1e9) ** 0.8
        size = np.minimum(rng.uniform(150, 900, (config.rx, 1)) * strength, 900)
        bow = np.cos(2 * np.pi * rng.uniform(0.3, 0.9) * x + rng.uniform(0, 6, (config.rx, 1)))
        shape = size * (np.exp(-x / rng.uniform(0.02, 0.1)) + 0.4 * bow)
        return shape - shape.mean(axis=1, keepdims=True)

    def _noise_chirps(self, amplifier: Floats) -> NDArray[np.float32]:
        """A pool of coloured noise: drawing from it is far cheaper than filtering each chirp."""
        config, rng = self._config, self._rng
        hertz = np.fft.rfftfreq(config.samples, 1 / config.sample_rate_hz)
        flicker = 1 + rng.uniform(0.3, 2.0) / (1 + (hertz / 90e3) ** 2)
        thermal = _THERMAL_NOISE * amplifier * from_db(rng.uniform(-1.5, 2.5))
        density = np.sqrt((thermal * self._low_pass(hertz)) ** 2 * flicker + _ADC_NOISE**2)
        white = rng.standard_normal((_NOISE_CHIRPS, config.samples), np.float32)
        coloured = irfft(rfft(white) * density.astype(np.float32), config.samples)
        return coloured.astype(np.float32)
