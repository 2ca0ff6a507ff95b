from collections import namedtuple

FmcwSimpleSequenceConfig = namedtuple(
    "FmcwSimpleSequenceConfig",
    "frame_repetition_time_s chirp_repetition_time_s num_chirps tdm_mimo chirp",
)
FmcwSequenceChirp = namedtuple(
    "FmcwSequenceChirp",
    "start_frequency_Hz end_frequency_Hz sample_rate_Hz num_samples rx_mask tx_mask "
    "tx_power_level lp_cutoff_Hz hp_cutoff_Hz if_gain_dB",
)
