import os
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from radarc.cli.memory import tune_memory

# The tests already run side by side, and idle threads that spin would starve each other.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
tune_memory()

settings.register_profile(
    "radarc",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("radarc")


def pytest_collection_modifyitems(items):
    """The slow files start first, so that the workers end together."""
    slow = (
        "test_export",
        "test_collision",
        "test_own_detector",
        "test_mcrood",
        "test_food",
        "test_targets",
        "test_run",
        "test_gates",
        "test_microcontrollers",
        "test_random_graphs",
        "test_import",
        "test_radar_network",
        "test_search",
    )
    items.sort(key=lambda item: (*slow, item.path.stem).index(item.path.stem))


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """One empty cache for the run, shared by its worker processes."""
    base = tmp_path_factory.getbasetemp()
    root = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    os.environ["RADARC_CACHE"] = str(root / "cache")
    return root


@pytest.fixture(scope="session")
def outside_data():
    if "RADARC_TEST_DATA" not in os.environ:
        pytest.skip("RADARC_TEST_DATA does not name a folder of real recordings and models")
    return Path(os.environ["RADARC_TEST_DATA"])


def _once(root, name, **options):
    from filelock import FileLock

    import radarc

    with FileLock(root / f"{name}.lock"):
        if not (root / name).exists():
            radarc.export("hood", "cortex-a53", root / name, **options)
    return root / name


@pytest.fixture(scope="session")
def hood_bundle(private_cache):
    """The main job's output. Tests must not change it."""
    return _once(private_cache, "hood")


@pytest.fixture(scope="session")
def walking_bundle(private_cache, outside_data):
    """Retrained for a real sensor, in less than the usual time."""
    from radarc.models.hood.family import HoodFamily

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            HoodFamily, "adaptation", replace(HoodFamily.adaptation, recordings=200, steps=250)
        )
        radar = outside_data / "recordings/ifxdaq-walking"
        return _once(private_cache, "walking", radar=radar, precision="int8")
