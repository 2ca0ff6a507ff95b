"""The failures that radarc reports, each with its exit status."""

_LINE_START, _LINE_END = 1200, 600


class RadarcError(Exception):
    """A failure whose message names the cause and the remedy."""

    exit_status = 2

    def __str__(self) -> str:
        """A message may quote a file, whose words can be of any length."""
        return "\n".join(
            f"{line[:_LINE_START]} ... {line[-_LINE_END:]}"
            if len(line) > _LINE_START + _LINE_END
            else line
            for line in super().__str__().split("\n")
        )


class InputError(RadarcError):
    """The input is unusable or does not fit its budget."""


class GateError(RadarcError):
    """A verification or accuracy gate failed."""

    exit_status = 1
