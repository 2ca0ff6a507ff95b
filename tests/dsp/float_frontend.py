"""The documented front end in float64, from SciPy's parts."""

import numpy as np
from scipy import fft, signal


def _hann(length):
    return signal.windows.hann(length + 2)[1:-1]


def float_images(spec, frames):
    """(windows, 2, range, Doppler), scaled like the int8 images but not rounded."""
    x = signal.detrend(frames.sum(axis=1, dtype=np.float64), type="constant")
    ranges = fft.fft(x * _hann(x.shape[-1]), spec.range_fft)[..., 1 : spec.range_bins + 1]
    ranges = ranges.swapaxes(1, 2)
    groups = min(spec.radar.chirps, 2)
    length = spec.radar.chirps // groups
    sinc = np.sinc(np.linspace(-1, 1, length + 2)[1:-1])
    slow = ranges[..., : groups * length].reshape(len(x), -1, groups, length) @ (sinc / sinc.sum())

    mean, gain = slow.mean(axis=-1), 2.0**-spec.mti_shift
    background = mean[0] + signal.lfilter([0, gain], [1, gain - 1], mean - mean[0], axis=0)
    macro = ranges - background[..., None]
    history = np.concatenate([slow[:1]] * 7 + [slow])
    micro = np.concatenate([history[i : i + len(x)] for i in range(8)], axis=-1)
    micro -= micro.mean(axis=-1, keepdims=True)

    images = []
    for series, size, pool in ((macro, spec.doppler_fft, spec.doppler_pool), (micro, spec.size, 1)):
        spectrum = np.abs(fft.fft(series * _hann(series.shape[-1]), size))
        kept = np.roll(spectrum, spec.size * pool // 2 + pool // 2, -1)[..., : spec.size * pool]
        images.append(kept.reshape(len(x), spec.size, -1, spec.size, pool).sum(axis=(2, 4)))
    per_frame = np.stack(images, axis=1)
    ends = range(spec.window_frames, len(x) + 1, spec.hop_frames)
    logs = np.log([per_frame[end - spec.window_frames : end].sum(axis=0) for end in ends])
    logs -= logs.min(axis=(2, 3), keepdims=True)
    return 255 * logs / logs.max(axis=(2, 3), keepdims=True) - 128
