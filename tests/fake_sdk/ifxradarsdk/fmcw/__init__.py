"""Plays $FRAMES as the SDK's floats, after one failed acquisition, and then presses Ctrl-C."""

import os
from contextlib import AbstractContextManager

import numpy as np
from ifxradarsdk.common.exceptions import ErrorFrameAcquisitionFailed


class DeviceFmcw(AbstractContextManager):
    def __exit__(self, *error):
        pass

    def create_simple_sequence(self, config):
        return config

    def set_acquisition_sequence(self, sequence):
        frames, chirp = np.load(os.environ["FRAMES"]), sequence.chirp
        assert frames.shape[1:] == (
            chirp.rx_mask.bit_count(),
            sequence.num_chirps,
            chirp.num_samples,
        )
        self._queue, self._stalled = [*frames[:3], None, *frames], False

    def stop_acquisition(self):
        self._stalled = False

    def get_next_frame(self):
        assert not self._stalled
        if not self._queue:
            raise KeyboardInterrupt
        if (frame := self._queue.pop(0)) is None:
            self._stalled = True
            raise ErrorFrameAcquisitionFailed
        return [np.float32(2 * (frame / 4095) - 1)]
