"""The failures that radarc reports, each with its exit status."""


class RadarcError(Exception):
    """A failure whose message names the cause and the remedy."""

    exit_status = 2


class InputError(RadarcError):
    """The input is unusable or does not fit its budget."""


class GateError(RadarcError):
    """A verification or accuracy gate failed."""

    exit_status = 1
