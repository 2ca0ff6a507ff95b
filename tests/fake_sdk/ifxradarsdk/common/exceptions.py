class ErrorFrameAcquisitionFailed(Exception):  # noqa: N818 (the SDK's name)
    pass
